package backlog

import (
	"encoding/binary"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/wgmux/wgmux/internal/testkit/testenv"
	"github.com/wgmux/wgmux/internal/wg/wire"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/transporttest"
)

func data(first, count int) (packets [][]byte) {
	for i := range count {
		packets = append(packets, transporttest.Data(1, uint64(first+i), 1400))
	}
	return packets
}

func counter(p []byte) int { return int(binary.LittleEndian.Uint64(p[8:])) }

func TestOneWriter(t *testing.T) {
	var q Queue
	var b transport.Batch
	if !q.Claim() || q.Claim() || q.Add(data(0, 1)) {
		t.Fatal("want the first caller alone to become the writer")
	}
	if !q.Take(&b) || q.Claim() || q.Take(&b) || !q.Add(data(1, 1)) {
		t.Fatal("want the writer to stay until Take finds nothing")
	}
}

func TestFullQueueKeepsUrgentAndNewest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var q Queue
		var b transport.Batch
		q.Add(data(0, 3000))
		q.Add([][]byte{transporttest.Initiation(1, transport.Key{}), transporttest.Data(1, 1<<63, 96), make([]byte, MaxPacket+1)})
		q.Add(data(3000, 3000))
		q.Take(&b)
		if wire.Classify(b.Packets[0]) != wire.Initiation || wire.Classify(b.Packets[1]) != wire.Control {
			t.Error("the handshake and the control message did not come first")
		}
		kept := len(b.Packets) - 2
		last := 0
		for q.Take(&b) {
			kept += len(b.Packets)
			last = counter(b.Packets[len(b.Packets)-1])
		}
		if kept*1400 > bulkCapacity || last != 5999 || q.Dropped() != uint64(6001-kept) {
			t.Errorf("kept %d up to number %d, and counted %d drops", kept, last, q.Dropped())
		}
	})
}

func TestBurstPassesAndOldPacketsDoNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var q Queue
		var b transport.Batch
		q.Add(data(0, 40))
		for q.Take(&b) {
			time.Sleep(grace / 8)
		}
		if q.Dropped() != 0 {
			t.Errorf("dropped %d packets of a burst", q.Dropped())
		}
		q.Add(data(0, 40))
		time.Sleep(maxAge + 1)
		if q.Take(&b) || q.Dropped() != 40 {
			t.Errorf("dropped %d of 40 packets after a stall", q.Dropped())
		}
	})
}

// A sender that ignores loss offers twice what the path takes, one packet a millisecond.
func TestStandingQueueStaysShort(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var q Queue
		var b transport.Batch
		random := rand.New(rand.NewPCG(1, 2))
		var born []int
		busyUntil := 0
		taken := 0
		last := -1
		for now := range 3000 {
			for range random.IntN(5) {
				q.Add(data(len(born), 1))
				born = append(born, now)
			}
			if now >= busyUntil && q.Take(&b) {
				busyUntil = now + len(b.Packets)
				taken += len(b.Packets)
				n := counter(b.Packets[0])
				age := time.Duration(now-born[n]) * time.Millisecond
				if n <= last || age > patience || (now > 1000 && age > 2*target) {
					t.Fatalf("at %d ms, packet %d followed %d and had waited %v", now, n, last, age)
				}
				last = n
			}
			time.Sleep(time.Millisecond)
		}
		if taken < 2900 {
			t.Errorf("the path carried %d packets of a possible 3000", taken)
		}
	})
}

func TestAShortStallCostsFewPackets(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var q Queue
		var b transport.Batch
		q.Add(data(0, 100))
		time.Sleep(300 * time.Millisecond)
		for q.TakeSome(&b, 1) {
			time.Sleep(2 * time.Millisecond)
		}
		if n := q.Dropped(); n == 0 || n > 3 {
			t.Errorf("dropped %d of 100 packets, want just enough to slow a flow down", n)
		}
	})
}

func TestSmallPacketsPassButStarveNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var q Queue
		var b transport.Batch
		q.Add(data(0, 20))
		q.Add([][]byte{transporttest.Data(1, 1<<63, 1100)}) // a test's load

		// No more than the small build's queue holds.
		const waiting = 100
		for i := range uint64(waiting) {
			q.Add([][]byte{transporttest.Data(1, 100+i, 96)})
		}
		var small, large int
		for large < 20*1400 && small < 100*1400 && q.TakeSome(&b, 1) {
			switch p := b.Packets[0]; {
			case len(p) == 96 && counter(p) == 100+small/96:
				small += len(p)
				q.Add([][]byte{transporttest.Data(1, uint64(counter(p)+waiting), 96)})
			case len(p) == 1400 && counter(p) == large/1400 && small > 0:
				large += len(p)
			default:
				t.Fatalf("after %d small and %d large bytes came %d bytes, numbered %d", small, large, len(p), counter(p))
			}
		}
		if small < large || small > large+smallBurst {
			t.Errorf("small packets had %d bytes, and large ones %d", small, large)
		}
	})
}

func TestNoAllocations(t *testing.T) {
	if testenv.Race {
		t.Skip("sync.Pool drops items under the race detector")
	}
	var q Queue
	var b transport.Batch
	packets := data(0, 32)
	if n := testing.AllocsPerRun(100, func() {
		for more := q.Add(packets); more; {
			more = q.Take(&b)
		}
	}); n != 0 {
		t.Errorf("%v allocations a batch", n)
	}
}
