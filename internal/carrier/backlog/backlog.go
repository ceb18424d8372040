// Package backlog holds packets for a path that cannot take them yet, and
// drops those that have waited too long.
//
// A reliable or congestion-controlled path hides loss from the flows inside
// the tunnel, which then speed up until some buffer is full. Drops here are
// what tells them to slow down.
package backlog

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/wgmux/wgmux/internal/edition"
	"github.com/wgmux/wgmux/internal/wg/wire"
	"github.com/wgmux/wgmux/transport"
)

// MaxPacket is the size of the largest packet that a [Queue] takes.
const MaxPacket = 1<<16 - 1

const (
	// Larger control messages are a test's load or a module, which must not starve data.
	maxUrgent = 512
	// maxSmall fits an acknowledgement, a ping, a name's look-up or 20 ms of speech.
	maxSmall = 320
	// smallBurst is how many bytes of those may go before a large packet has its turn.
	smallBurst = 1500

	// 2 MiB is 4 ms at 4 Gbit/s: enough to outlast a time slice.
	bulkCapacity   = 2 << 20 / edition.Slower
	smallCapacity  = bulkCapacity / 8
	urgentCapacity = 64 << 10

	// What has been taken can no longer be dropped, so a slow path gets little
	// at a time. A fast one has a longer backlog, and gets a share of that.
	minTake = 8 << 10
	maxTake = 128 << 10
)

// A Queue has any number of senders and at most one writer. Handshakes and
// probes overtake data. Small packets overtake large ones, for up to
// half of the bytes. The zero value is empty and has no writer.
type Queue struct {
	mu                  sync.Mutex
	writing             bool
	urgent, small, bulk lane
	smallLead           int // bytes by which small packets are ahead of large ones that wait
	epoch               time.Time
	dropped             atomic.Uint64
}

// Claim makes the caller the writer, unless there is one. The queue is then
// empty, so the caller may write packets without adding them. A writer calls
// Take until that returns false, or resigns.
func (q *Queue) Claim() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.claim()
}

// Resign ends the writer's turn, unless packets wait, and reports whether it did.
func (q *Queue) Resign() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.writing = q.size() > 0
	return !q.writing
}

func (q *Queue) claim() bool {
	was := q.writing
	q.writing = true
	return !was
}

// Add copies packets in, and reports whether that made the caller the writer.
func (q *Queue) Add(packets [][]byte) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	now := q.now()
	for _, p := range packets {
		switch {
		case len(p) > MaxPacket:
			q.Drop()
		case IsUrgent(p) && q.urgent.size()+len(p) <= urgentCapacity:
			q.urgent.push(p, now)
		case len(p) <= maxSmall:
			q.dropped.Add(q.small.shrink(smallCapacity - len(p)))
			q.small.push(p, now)
		default:
			q.dropped.Add(q.bulk.shrink(bulkCapacity - len(p)))
			q.bulk.push(p, now)
		}
	}
	q.dropped.Add(q.small.dropOlder(now - maxAge))
	q.dropped.Add(q.bulk.dropOlder(now - maxAge))
	return q.claim()
}

// IsUrgent reports whether a packet is a handshake or a probe, and so overtakes data.
func IsUrgent(packet []byte) bool {
	kind := wire.Classify(packet)
	return kind != wire.Data && kind != wire.Junk && len(packet) <= maxUrgent
}

// Take moves the next packets into b. If there are none it returns false, and
// the caller is no longer the writer.
func (q *Queue) Take(b *transport.Batch) bool { return q.TakeSome(b, maxTake) }

// TakeSome is Take, but stops at the packet that reaches a positive limit in bytes.
func (q *Queue) TakeSome(b *transport.Batch, limit int) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	b.Reset(nil)
	if q.size() > 0 {
		now := q.now()
		q.dropped.Add(q.small.dropStale(now))
		q.dropped.Add(q.bulk.dropStale(now))
	}
	room := min(max(minTake, q.size()/4), maxTake, limit)
	for room > 0 && q.size() > 0 {
		p := q.pop()
		b.Packets = append(b.Packets, append(b.Alloc(len(p))[:0], p...))
		room -= recordHeader + len(p)
	}
	q.urgent.release()
	q.small.release()
	q.bulk.release()
	q.writing = len(b.Packets) > 0
	return q.writing
}

func (q *Queue) size() int { return q.urgent.size() + q.small.size() + q.bulk.size() }

// pop returns the packet whose turn it is. Without turns, a download's
// acknowledgements could fill a narrow uplink, and keep every request off it.
func (q *Queue) pop() []byte {
	if q.urgent.size() > 0 {
		return q.urgent.pop()
	}
	if q.bulk.size() == 0 {
		q.smallLead = 0
	}
	if q.small.size() > 0 && q.smallLead < smallBurst {
		p := q.small.pop()
		q.smallLead += len(p)
		return p
	}
	p := q.bulk.pop()
	q.smallLead = max(q.smallLead-len(p), 0)
	return p
}

// Drop counts a packet that the writer could not send.
func (q *Queue) Drop() { q.dropped.Add(1) }

// Dropped returns the number of packets dropped so far.
func (q *Queue) Dropped() uint64 { return q.dropped.Load() }

func (q *Queue) now() time.Duration {
	if q.epoch.IsZero() {
		q.epoch = time.Now()
	}
	return time.Since(q.epoch)
}
