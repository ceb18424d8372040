package bond

import (
	"bytes"
	"container/heap"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/wgmux/wgmux/internal/session/control"
	"github.com/wgmux/wgmux/internal/wg/wire"
	"github.com/wgmux/wgmux/transport"
)

const (
	ms = time.Millisecond
	// framing is Ethernet, IPv4 and UDP.
	framing = 42
)

// A sim is two ends and the links between them, in virtual time.
type sim struct {
	now    time.Duration
	events events
	count  int
	random *rand.Rand
	near   *side
	far    *side
	links  []*simLink
}

type event struct {
	at    time.Duration
	order int
	do    func()
}

type events []event

func (h events) Len() int      { return len(h) }
func (h events) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h events) Less(i, j int) bool {
	return h[i].at < h[j].at || (h[i].at == h[j].at && h[i].order < h[j].order)
}
func (h *events) Push(e any) { *h = append(*h, e.(event)) }
func (h *events) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

func (s *sim) at(t time.Duration, do func()) {
	s.count++
	heap.Push(&s.events, event{max(t, s.now), s.count, do})
}

func (s *sim) run(d time.Duration) {
	end := s.now + d
	for len(s.events) > 0 && s.events[0].at <= end {
		e := heap.Pop(&s.events).(event)
		s.now = e.at
		e.do()
	}
	s.now = end
}

// A simLink has the same properties in both directions.
type simLink struct {
	mbit   float64
	rtt    time.Duration
	jitter time.Duration
	loss   float64
	buffer time.Duration // 50 ms if zero

	out, back lane
}

type lane struct {
	free, last time.Duration // when the queue is empty; the last arrival
	packets    int
	queued     time.Duration // the sum of all packets' waits
}

func (s *sim) cross(l *simLink, way *lane, size int, arrive func()) {
	wait := max(way.free-s.now, 0)
	if l.buffer == 0 {
		l.buffer = 50 * ms
	}
	if wait > l.buffer || s.random.Float64() < l.loss {
		return
	}
	way.packets++
	way.queued += wait
	way.free = s.now + wait + time.Duration(float64(size+framing)*8/l.mbit*1000)
	way.last = max(way.last, way.free+l.rtt/2+time.Duration(s.random.Int64N(int64(l.jitter)+50_000)))
	s.at(way.last, arrive)
}

// A side is an end, and the WireGuard behind it.
type side struct {
	end
	sim     *sim
	offset  time.Duration
	drift   float64
	alarm   time.Duration
	at      control.Position
	deliver func(payload uint64)
}

func newSim(seed uint64, mode control.Mode, links ...*simLink) *sim {
	s := &sim{random: rand.New(rand.NewPCG(seed, 1))}
	s.near = &side{end: newEnd(mode, rand.New(rand.NewPCG(seed, 0))), sim: s, offset: epoch, at: control.Position{Index: 1}}
	s.far = &side{end: newEnd(mode, rand.New(rand.NewPCG(seed+1, 0))), sim: s, offset: 9 * epoch, drift: 1e-4, at: control.Position{Index: 1001}}
	for _, l := range links {
		s.connect(l)
	}
	return s
}

func (s *sim) connect(l *simLink) {
	var near, far *Path
	secret := transport.Secret{1}
	link := func(box *control.Box, way *lane, to *side, path **Path) Link {
		return Link{Box: box, Header: control.Message{Path: uint32(len(s.links))}, Send: func(packets [][]byte) error {
			for _, packet := range packets {
				packet = bytes.Clone(packet)
				s.cross(l, way, len(packet), func() { to.arrive(*path, packet) })
			}
			return nil
		}}
	}
	near = s.near.add(link(control.ClientBox(secret), &l.out, s.far, &far))
	far = s.far.add(link(control.RelayBox(secret), &l.back, s.near, &near))
	s.links = append(s.links, l)
}

// step does what Bond does around an event. Timers are up to 1 ms late.
func (d *side) step(p *Path, event func() [][]byte) {
	s := d.sim
	d.now = s.now + d.offset + time.Duration(float64(s.now)*d.drift)
	var payloads []uint64
	for _, packet := range d.receive(p, event()) {
		payloads = append(payloads, binary.LittleEndian.Uint64(packet[wire.HeaderSize:]))
	}
	d.advance()
	for _, wake := range []time.Duration{d.wake, d.order.deadline()} {
		if at := s.now + wake - d.now; wake != 0 && (d.alarm == 0 || at < d.alarm) {
			d.alarm = at
			s.at(at+time.Duration(s.random.Int64N(int64(ms))), func() {
				if d.alarm == at {
					d.alarm = 0
					d.step(nil, func() [][]byte { return nil })
				}
			})
		}
	}
	for _, payload := range payloads {
		d.deliver(payload)
	}
}

func (d *side) arrive(p *Path, packet []byte) {
	d.step(p, func() [][]byte {
		if m, ok := p.link.Box.Open(packet); ok {
			d.takeReport(p, m)
			return nil
		}
		return [][]byte{packet}
	})
}

func (d *side) write(payload uint64, size int) {
	packet := data(d.at, size)
	binary.LittleEndian.PutUint64(packet[wire.HeaderSize:], payload)
	d.at.Counter++
	d.step(nil, func() [][]byte {
		d.send([][]byte{packet})
		return nil
	})
}

func (d *side) rekey() { d.at = control.Position{Index: d.at.Index + 1} }

func data(at control.Position, size int) []byte {
	packet := make([]byte, size)
	packet[0] = byte(wire.Data)
	binary.LittleEndian.PutUint32(packet[4:], at.Index)
	binary.LittleEndian.PutUint64(packet[8:], at.Counter)
	return packet
}

func linksOf(rtt time.Duration, rates ...float64) (links []*simLink) {
	for _, mbit := range rates {
		links = append(links, &simLink{mbit: mbit, rtt: rtt})
	}
	return links
}

// seeds runs a scenario twice.
func seeds(t *testing.T, name string, scenario func(t *testing.T, seed uint64)) {
	t.Helper()
	for seed := range uint64(2) {
		t.Run(fmt.Sprint(name, "/", seed), func(t *testing.T) { scenario(t, seed) })
	}
}
