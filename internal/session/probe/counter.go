package probe

import (
	"sync/atomic"

	"github.com/wgmux/wgmux/internal/wg/wire"
)

const cacheLine = 64

// A Count is a number of packets, and their bytes. Both wrap around.
type Count struct{ Packets, Bytes uint32 }

func (c Count) minus(earlier Count) Count {
	return Count{c.Packets - earlier.Packets, c.Bytes - earlier.Bytes}
}

// A Counter counts what one path carries in one direction, for one atomic
// operation a batch. It is safe for concurrent use.
type Counter struct {
	_       [cacheLine]byte // each direction has a goroutine of its own
	count   atomic.Uint64   // bytes in the upper half, so that they carry into nothing
	largest atomic.Uint32
	_       [cacheLine]byte
}

// Add counts a batch.
func (c *Counter) Add(packets [][]byte) {
	var bytes, largest int
	for _, p := range packets {
		bytes += len(p)
		largest = max(largest, len(p))
	}
	c.count.Add(uint64(bytes)<<32 | uint64(len(packets)))
	if uint32(largest) > c.largest.Load() {
		c.largest.Store(uint32(largest))
	}
}

// Count returns the total so far.
func (c *Counter) Count() Count {
	count := c.count.Load()
	return Count{Packets: uint32(count), Bytes: uint32(count >> 32)}
}

// TakeLargest returns the size of the largest packet since the last call.
func (c *Counter) TakeLargest() int { return int(c.largest.Swap(0)) }

// maxGap is the longest run of missing numbers that is taken for loss on this
// path. A longer one was sent elsewhere, or is forged.
const maxGap = 1024

// Gaps counts the data that never came, by WireGuard's own numbers. That needs
// no help from the other end.
type Gaps struct {
	index   uint32
	next    uint64
	missing atomic.Uint32
}

// Add takes a batch of data for one index. Calls must not overlap.
func (g *Gaps) Add(data [][]byte) {
	last := data[len(data)-1]
	ahead := int64(wire.Counter(last) + 1 - g.next)
	if index := wire.Receiver(last); index != g.index || ahead > maxGap || ahead < -maxGap {
		g.index = index
		g.next = wire.Counter(last) + 1
		return
	}
	ahead = max(ahead, 0) // late packets fill earlier gaps
	g.next += uint64(ahead)
	if missing := uint32(ahead) - uint32(len(data)); missing != 0 {
		g.missing.Add(missing)
	}
}

// Missing returns the total so far, which wraps around.
func (g *Gaps) Missing() uint32 { return g.missing.Load() }
