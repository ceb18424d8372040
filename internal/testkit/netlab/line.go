package netlab

import (
	"bytes"
	"io"
	"slices"
	"sort"
	"sync"
	"time"
)

// maxInFlight bounds the memory of one direction: a second at 200 Mbit/s.
const maxInFlight = 1 << 14

// A Line is an uplink that can be slow, lossy or narrow. The test's process
// carries its packets, since many kernels lack netem.
type Line struct{ up, down *lane }

// Line replaces an uplink with a faultless Line that has the same name and
// addresses. Call it before anything uses the uplink.
func (l *Lab) Line(uplink int) *Line {
	l.t.Helper()
	s := uplinkSubnet(uplink)
	l.Client.IP("link del %s", s.name)
	client := l.Client.openTUN(s.name)
	middle := l.Middle.openTUN(s.name)
	line := &Line{up: newLane(Up, middle), down: newLane(Down, client)}
	var readers sync.WaitGroup
	readers.Go(func() { line.up.carry(client) })
	readers.Go(func() { line.down.carry(middle) })
	l.t.Cleanup(func() {
		client.Close()
		middle.Close()
		readers.Wait()
	})
	for _, h := range []*Host{l.Client, l.Middle} {
		h.IP("link set %s txqueuelen %d", s.name, maxInFlight) // a busy machine must not add loss
	}
	l.configure(l.Client, s)
	return line
}

// Set replaces the conditions that were set for exactly this traffic, for
// packets sent from now on. A packet meets all conditions that select it, and
// their delays add up. Any goroutine may call Set.
func (l *Line) Set(t Traffic, c Conditions) {
	for _, lane := range []*lane{l.up, l.down} {
		lane.mu.Lock()
		lane.rules.set(t, c)
		lane.mu.Unlock()
	}
}

// A lane is one direction of a line.
type lane struct {
	direction Direction
	out       io.Writer
	timer     *time.Timer

	mu       sync.Mutex
	rules    rulebook
	inFlight []delayed // earliest first
}

type delayed struct {
	packet  []byte
	arrives time.Time
}

func newLane(direction Direction, out io.Writer) *lane {
	l := &lane{direction: direction, out: out, rules: newRulebook(direction)}
	l.timer = time.AfterFunc(time.Hour, l.deliver)
	return l
}

// carry returns when in is closed.
func (l *lane) carry(in io.Reader) {
	buffer := make([]byte, 1<<16)
	for {
		n, err := in.Read(buffer)
		if err != nil {
			break
		}
		l.accept(buffer[:n])
		l.deliver()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.inFlight = nil
	l.timer.Stop()
}

func (l *lane) accept(packet []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	arrives, ok := l.rules.arrival(classify(packet, l.direction), len(packet), time.Now())
	if !ok || len(l.inFlight) == maxInFlight {
		return
	}
	place := sort.Search(len(l.inFlight), func(i int) bool { return l.inFlight[i].arrives.After(arrives) })
	l.inFlight = slices.Insert(l.inFlight, place, delayed{bytes.Clone(packet), arrives})
}

// deliver writes what is due, and sets the timer for the rest.
func (l *lane) deliver() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(l.inFlight) > 0 {
		next := l.inFlight[0]
		if wait := time.Until(next.arrives); wait > 0 {
			l.timer.Reset(wait)
			return
		}
		_, _ = l.out.Write(next.packet) // an end that is down loses it
		l.inFlight = l.inFlight[1:]
	}
}
