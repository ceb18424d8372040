package water

import (
	"slices"
	"time"
)

// The layout of poll_oneoff's arrays.
const (
	subscriptionSize = 48
	eventSize        = 32

	tagClock = 0
	tagRead  = 1
	tagWrite = 2

	clockRealtime = 0
	flagAbsolute  = 1
)

const (
	maxSubscriptions = 64
	// forever keeps a guest's timeouts from overflowing.
	forever = 100 * 365 * 24 * time.Hour
)

type subscription struct {
	userData uint64
	tag      byte
	fd       uint32
	due      time.Time // zero if it is now
}

// poll waits until any subscription is ready, and reports all that are.
func (g *guest) poll(args []uint64) errno {
	count := uint64(uint32(args[2]))
	if count == 0 || count > maxSubscriptions {
		return errnoInvalid
	}
	g.in.Charge(int64(count) * priceItem)
	var deadline time.Time
	g.polled = g.polled[:0] // a copy, since the two arrays may overlap
	for b := range slices.Chunk(g.in.Argument(args[0], count*subscriptionSize), subscriptionSize) {
		s := subscription{userData: le.Uint64(b), tag: b[8], fd: le.Uint32(b[16:])}
		if s.tag > tagWrite {
			return errnoInvalid
		}
		if s.tag == tagClock {
			s.due = g.clockDeadline(b)
			if deadline.IsZero() || s.due.Before(deadline) {
				deadline = s.due
			}
		}
		g.polled = append(g.polled, s)
	}
	if waited := g.await(deadline, func() bool { return slices.ContainsFunc(g.polled, g.ready) }); waited {
		if passed(deadline) {
			g.refuel(priceTimer)
		} else {
			g.refuel(0)
		}
	}

	events := g.in.Argument(args[1], count*eventSize)
	n := 0
	for _, s := range g.polled {
		if g.ready(s) {
			g.describe(events[n*eventSize:][:eventSize], s)
			n++
		}
	}
	le.PutUint32(g.in.Argument(args[3], 4), uint32(n))
	return 0
}

func (g *guest) clockDeadline(subscription []byte) time.Time {
	timeout := time.Duration(min(le.Uint64(subscription[24:]), uint64(2*forever)))
	if le.Uint16(subscription[40:])&flagAbsolute != 0 {
		if le.Uint32(subscription[16:]) == clockRealtime {
			timeout -= time.Duration(time.Now().UnixNano())
		} else {
			timeout -= g.in.Clock()
		}
	}
	if timeout <= 0 {
		return time.Time{}
	}
	return time.Now().Add(min(max(timeout, minTimer), forever))
}

func (g *guest) ready(s subscription) bool {
	if s.tag == tagClock {
		return s.due.IsZero() || passed(s.due)
	}
	f := g.file(uint64(s.fd))
	mayBlock := s.tag != tagWrite && f != nil && f.kind == kindStream
	return !mayBlock || g.readable(s.fd)
}

func (g *guest) describe(event []byte, s subscription) {
	clear(event)
	le.PutUint64(event, s.userData)
	event[10] = s.tag
	switch {
	case s.tag == tagClock:
	case g.file(uint64(s.fd)) == nil && s.fd != fdStdout && s.fd != fdStderr:
		le.PutUint16(event[8:], errnoBadFile)
	case s.tag == tagWrite:
		le.PutUint64(event[16:], window)
	case s.fd == fdApp, s.fd == fdNetwork:
		from, _ := g.lanes(s.fd)
		le.PutUint64(event[16:], uint64(from.in.Len()))
		if from.in.Len() == 0 {
			event[24] = 1 // hung up
		}
	default:
		le.PutUint64(event[16:], 1)
	}
}
