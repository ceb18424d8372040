package chain

import (
	"bytes"
	"cmp"
	"slices"
	"time"

	"github.com/wgmux/wgmux/internal/session/control"
	"github.com/wgmux/wgmux/internal/wg/wire"
)

// Limits on what waits for a leg.
const (
	maxBulk   = 192 << 10 // bytes
	maxUrgent = 16 << 10
	maxWait   = time.Second
)

// An outlet is a leg that this end may send on.
type outlet struct {
	to    interface{ Send([][]byte) error }
	turn  uint32 // its place in the order
	left  control.Allowance
	until time.Time
	used  bool
	spent bool
}

// take charges for as many of the packets as fit. The first always does, or a
// packet above the whole allowance would use up every leg.
func (o *outlet) take(packets [][]byte) (n int) {
	for n < len(packets) && (!o.used || covers(o.left, len(packets[n]))) {
		charge(&o.left, packets[n])
		o.used = true
		n++
	}
	return n
}

// A spender sends on its outlets in order, and holds packets while it has none.
// Handshakes and control messages overtake data, so that probes see no queue.
type spender struct {
	outlets      []*outlet
	turn         uint32 // of the last one sent on
	urgent, bulk queue
	dropped      uint64
}

func (s *spender) send(packets [][]byte, now time.Time) {
	for _, p := range s.spend(packets, now) {
		lane := &s.bulk
		limit := maxBulk
		if wire.Classify(p) != wire.Data && len(p) < control.MaxSize/2 {
			lane = &s.urgent
			limit = maxUrgent
		}
		s.dropped += lane.expire(now)
		if lane.bytes+len(p) > limit {
			s.dropped++
		} else {
			lane.push(p, now)
		}
	}
}

// add takes an outlet, and sends what has waited for one. An outlet whose turn has
// passed is not used, since a client takes data on a leg as the end of all before it.
func (s *spender) add(o *outlet, now time.Time) {
	if o.turn <= s.turn {
		return
	}
	s.outlets = append(s.outlets, o)
	slices.SortFunc(s.outlets, func(a, b *outlet) int { return cmp.Compare(a.turn, b.turn) })
	for _, lane := range [...]*queue{&s.urgent, &s.bulk} {
		s.dropped += lane.expire(now)
		unsent := s.spend(slices.Clone(lane.packets), now) // a transport may overwrite the batch
		lane.pop(len(lane.packets) - len(unsent))
	}
}

func (s *spender) remove(o *outlet) {
	s.outlets = slices.DeleteFunc(s.outlets, func(other *outlet) bool { return other == o })
}

// spend returns the packets that no outlet had room for.
func (s *spender) spend(packets [][]byte, now time.Time) [][]byte {
	for len(packets) > 0 && len(s.outlets) > 0 {
		o := s.outlets[0]
		s.turn = o.turn
		var err error
		if now.Before(o.until) {
			if n := o.take(packets); n > 0 {
				err = o.to.Send(packets[:n])
				packets = packets[n:]
			}
		}
		if err != nil || len(packets) > 0 || o.left.Packets == 0 {
			o.spent = true
			s.remove(o)
		}
	}
	return packets
}

// A queue holds copies of packets, the oldest first.
type queue struct {
	packets [][]byte
	arrived []time.Time
	bytes   int
}

func (q *queue) push(p []byte, now time.Time) {
	q.packets = append(q.packets, bytes.Clone(p))
	q.arrived = append(q.arrived, now)
	q.bytes += len(p)
}

func (q *queue) pop(n int) {
	for _, p := range q.packets[:n] {
		q.bytes -= len(p)
	}
	q.packets = slices.Delete(q.packets, 0, n)
	q.arrived = slices.Delete(q.arrived, 0, n)
}

// expire drops what has waited too long, and returns how many that was.
func (q *queue) expire(now time.Time) uint64 {
	n := 0
	for n < len(q.arrived) && now.Sub(q.arrived[n]) > maxWait {
		n++
	}
	q.pop(n)
	return uint64(n)
}
