package quic

import (
	"math"
	"time"
)

const (
	holdTarget = 30 * time.Millisecond
	// Three packets keep the path busy between looks. The most is never reached,
	// since quic-go makes the 33rd datagram wait.
	minHolding = 3 * minPacket
	maxHolding = 34 * maxPacket
	// quic-go may drop a datagram without a word, so none is waited for longer.
	maxHoldTime = time.Second
)

// A holding keeps quic-go's queue short. Its 32 datagrams are 180 ms at 2 Mbit/s,
// and there none can be dropped or overtaken, as in the backlog they can.
//
// quic-go does not show that queue, but it counts the bytes that it has sent.
type holding struct {
	sent  func() uint64
	seen  uint64 // what sent returned last
	queue []heldDatagram
	bytes int // in queue
	limit int
}

type heldDatagram struct {
	size  int
	since time.Time
}

func newHolding(sent func() uint64) holding { return holding{sent: sent, limit: maxHolding} }

// add notes a datagram that quic-go is about to get.
func (h *holding) add(size int) {
	now := time.Now()
	h.update(now)
	h.queue = append(h.queue, heldDatagram{size, now})
	h.bytes += size
}

// wait returns how many bytes quic-go should get next, once that is any or done is closed.
func (h *holding) wait(done <-chan struct{}) int {
	for {
		age := h.update(time.Now())
		if h.limit == maxHolding {
			return math.MaxInt
		}
		if h.bytes < h.limit {
			return h.limit - h.bytes
		}
		select {
		case <-time.After(min(max(age/8, time.Millisecond), holdTarget)):
		case <-done:
			return math.MaxInt
		}
	}
}

// update forgets what has left, and returns the age of the oldest that has not.
func (h *holding) update(now time.Time) time.Duration {
	total := h.sent()
	// What remains of this was headers and acknowledgements. Dropping it keeps
	// errors from adding up.
	gone := total - h.seen
	h.seen = total
	for ; len(h.queue) > 0; h.queue = h.queue[1:] {
		oldest := h.queue[0]
		age := now.Sub(oldest.since)
		if gone < uint64(oldest.size) && age < maxHoldTime {
			if age > holdTarget {
				h.limit = max(h.limit/2, minHolding)
			}
			return age
		}
		gone -= min(gone, uint64(oldest.size))
		h.bytes -= oldest.size
		if age < holdTarget/2 {
			h.limit = min(h.limit+oldest.size, maxHolding)
		}
	}
	return 0
}
