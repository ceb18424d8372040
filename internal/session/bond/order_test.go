package bond

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/wgmux/wgmux/internal/session/control"
)

// A bench feeds one end by hand. The other end says that it uses paths 0 and 1.
type bench struct {
	end
	t   *testing.T
	seq uint64
}

func newBench(t *testing.T) *bench {
	b := &bench{end: newEnd(control.Aggregate, rand.New(rand.NewPCG(0, 0))), t: t}
	b.now = epoch
	for path := range 2 {
		b.add(Link{Header: control.Message{Path: uint32(path)}})
	}
	b.mark(0, 0)
	b.mark(1, 0)
	return b
}

func packet(counter uint64) []byte { return data(control.Position{Index: 7, Counter: counter}, 64) }

func (b *bench) mark(path int, next uint64) {
	b.seq++
	b.takeReport(b.paths[path], control.Message{Path: uint32(path), Seq: b.seq, Progress: control.Progress{
		InUse: []uint32{0, 1}, Hold: 100 * ms, Next: control.Position{Index: 7, Counter: next},
	}})
}

// expect passes a packet, if there is one, and checks the counters that come out.
func (b *bench) expect(path int, p []byte, want ...uint64) {
	b.t.Helper()
	var got []uint64
	for _, p := range b.receive(b.paths[path], slices.DeleteFunc([][]byte{p}, func(p []byte) bool { return p == nil })) {
		got = append(got, position(p).Counter)
	}
	if !slices.Equal(got, want) {
		b.t.Errorf("got %v, want %v", got, want)
	}
}

func TestAGapEndsWhenItIsFilledPassedOrTooOld(t *testing.T) {
	b := newBench(t)
	b.expect(0, packet(1))
	b.expect(1, packet(0), 0, 1)

	b.expect(0, packet(3))
	b.expect(1, packet(5), 3)
	b.mark(0, 6)
	b.expect(0, nil, 5)

	b.expect(0, packet(9))
	b.now += 99 * ms
	b.mark(1, 6)
	b.expect(0, packet(7)) // which must not restart the wait of 9
	b.now = b.order.deadline()
	b.expect(0, nil, 7, 9)
	if b.now != epoch+100*ms {
		t.Errorf("a packet waited %v", b.now-epoch)
	}
	b.expect(1, packet(8), 8)
}

func TestForgeriesShutNothingOut(t *testing.T) {
	b := newBench(t)
	b.expect(0, packet(windowSize), windowSize)
	b.expect(0, data(control.Position{Index: 8, Counter: 5}, 64), 5)
	b.expect(0, packet(0), 0) // the window has not moved
	b.expect(1, packet(0))

	for i, at := range []int{20, 63} { // in the body, and in the tag
		counter := uint64(2 + 2*i)
		forged := packet(counter)
		forged[at] ^= 1
		b.expect(0, forged)
		b.expect(0, packet(counter))
		b.expect(1, packet(counter-1), counter-1, counter, counter)
	}
}

func TestAReportMendsAWindowThatWentAstray(t *testing.T) {
	for _, resumeAt := range []uint64{0, 1 << 30} {
		b := newBench(t)
		for counter := uint64(windowSize - 1); counter < 5*windowSize; counter += windowSize {
			b.receive(b.paths[0], [][]byte{packet(counter)})
			b.now += time.Second
			b.expect(0, nil, counter)
		}
		b.mark(0, resumeAt)
		b.mark(1, resumeAt)
		b.expect(0, packet(resumeAt+1))
		b.expect(1, packet(resumeAt), resumeAt, resumeAt+1)
	}
}

func TestWhatIsHeldIsBounded(t *testing.T) {
	b := newBench(t)
	out := 0
	for i := range uint64(20000) {
		p := append(packet(1+i%(windowSize-1)), bytes.Repeat([]byte{byte(i / windowSize)}, 9000)...)
		out += len(b.receive(b.paths[0], [][]byte{p}))
		if b.order.bytes > maxHeld {
			t.Fatalf("%d bytes are held", b.order.bytes)
		}
	}
	if out < 19000 {
		t.Errorf("only %d packets came out", out)
	}
}

func TestAReplayedReportIsIgnored(t *testing.T) {
	b := newBench(t)
	b.expect(0, packet(1))
	b.seq = 0
	b.mark(1, 2)
	b.expect(1, nil)
}

// stream sends a numbered packet every interval, and returns what arrives and the longest silence.
func (s *sim) stream(interval, d time.Duration) (got []uint64, silence time.Duration) {
	last := s.now
	s.near.deliver = func(uint64) {}
	s.far.deliver = func(n uint64) {
		got = append(got, n)
		silence = max(silence, s.now-last)
		last = s.now
	}
	for n := range uint64(d / interval) {
		s.near.write(n, fullPacket)
		s.run(interval)
	}
	s.run(time.Second)
	return got, silence
}

func TestPacketsComeOutOnceAndInOrder(t *testing.T) {
	for _, mode := range []control.Mode{control.Aggregate, control.Duplicate} {
		seeds(t, fmt.Sprint(mode), func(t *testing.T, seed uint64) {
			s := newSim(seed, mode, &simLink{mbit: 16, rtt: 10 * ms, jitter: 5 * ms}, &simLink{mbit: 16, rtt: 90 * ms}, &simLink{mbit: 8, rtt: 40 * ms})
			interval := ms // less than the first link carries
			if mode == control.Aggregate {
				s.stream(ms/4, time.Second)
				interval = ms / 2
			}
			for range 2 {
				got, _ := s.stream(interval, 2*time.Second)
				if want := int(2 * time.Second / interval); !slices.IsSorted(got) || len(slices.Compact(got)) != len(got) || len(got) < want*99/100 {
					t.Errorf("%d of %d packets came, sorted: %t", len(got), want, slices.IsSorted(got))
				}
				s.near.rekey()
			}
		})
	}
}

func TestLosingALink(t *testing.T) {
	for _, interval := range []time.Duration{20 * ms, ms / 2} {
		for link := range 2 {
			seeds(t, fmt.Sprint(interval, "-", link), func(t *testing.T, seed uint64) {
				s := newSim(seed, control.Aggregate, &simLink{mbit: 16, rtt: 20 * ms}, &simLink{mbit: 16, rtt: 80 * ms})
				s.at(2*time.Second, func() { s.links[link].loss = 1 })
				if _, silence := s.stream(interval, 4*time.Second); silence > 300*ms {
					t.Errorf("the longest silence was %v", silence)
				}
			})
		}
	}
}

func TestAFloodIsNotQueuedForLong(t *testing.T) {
	s := newSim(0, control.Aggregate, linksOf(20*ms, 8, 8)...)
	s.stream(ms/10, time.Second)
	var worst time.Duration
	s.far.deliver = func(sent uint64) { worst = max(worst, s.now-time.Duration(sent)) }
	for range 20000 {
		s.near.write(uint64(s.now), fullPacket)
		s.run(ms / 10)
	}
	if worst == 0 || worst > 100*ms {
		t.Errorf("a packet took %v", worst)
	}
}
