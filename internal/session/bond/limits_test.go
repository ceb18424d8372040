package bond

import (
	"testing"
	"time"

	"github.com/wgmux/wgmux/internal/session/control"
)

// The last report before a rest is lost, so the first after it names an old packet.
func TestAnOldPacketIsNoMeasureOfItsPath(t *testing.T) {
	for _, rest := range []time.Duration{30 * time.Minute, 5 * time.Hour} {
		s := newSim(0, control.Aggregate, linksOf(20*ms, 16)...)
		s.stream(20*ms, time.Second)
		s.near.write(0, fullPacket)
		s.links[0].loss = 1
		s.run(rest)
		s.links[0].loss = 0
		s.far.write(0, fullPacket)
		s.run(100 * ms)
		if p := s.near.paths[0]; p.minRTT() < 20*ms || p.rtt > 30*ms {
			t.Errorf("after %v the round trip is %v, and at least %v", rest, p.rtt, p.minRTT())
		}
		if got, _ := s.stream(20*ms, time.Second); len(got) != 50 {
			t.Errorf("after %v, %d of 50 packets came", rest, len(got))
		}
	}
}

// With GOARCH=386 this shows that nothing overflows.
func TestOneReportCanSettleAWholeFlight(t *testing.T) {
	b := newBench(t)
	p := b.paths[0]
	newest := control.Position{}
	for newest.Counter < maxPending {
		newest = after(newest)
		p.noteSent(b.now, newest, fullPacket)
	}
	p.confirm(b.now+20*ms, control.Progress{Packets: maxPending, Newest: newest})
	if got := p.delivered.this; got != maxPending*fullPacket {
		t.Errorf("%d bytes count as delivered", got)
	}
}

func TestALaggingPathDoesNotTurnTheWindowBack(t *testing.T) {
	b := newBench(t)
	const now = 3 * windowSize
	b.seq = 100
	b.mark(0, now)
	b.seq = 50
	b.mark(1, windowSize)
	b.expect(0, packet(now+1))
	b.expect(0, packet(now), now, now+1)
}

func TestSmallPacketsTakeNoMoreMemoryThanLargeOnes(t *testing.T) {
	s := newSim(0, control.Aggregate, linksOf(20*ms, 200)...)
	s.stream(ms/15, 300*ms)
	p := s.near.paths[0]
	for counter := range uint64(20000) {
		s.near.assign(packet(counter))
	}
	if memory := p.queue.len() * fullPacket; memory > maxQueue+fullPacket {
		t.Errorf("the queue takes %d bytes", memory)
	}

	for range 100 {
		free([]*buffer{keep(make([]byte, 60000))})
		if size := cap(keep(packet(0)).data); size > 2*fullPacket {
			t.Fatalf("a small packet takes %d bytes", size)
		}
	}
}
