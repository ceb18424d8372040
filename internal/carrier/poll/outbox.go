package poll

import (
	"sync"
	"sync/atomic"

	"github.com/wgmux/wgmux/internal/carrier/backlog"
	"github.com/wgmux/wgmux/internal/carrier/stream"
	"github.com/wgmux/wgmux/transport"
)

// An Outbox has the packets that wait for a body. The zero value is empty, and
// its methods may run concurrently.
type Outbox struct {
	queue backlog.Queue
	// pending says that the queue's writer is wanted. Whoever clears it is that writer.
	pending atomic.Bool
	filled  atomic.Uint32
}

// Add copies packets in, and reports whether they are the first that wait.
func (o *Outbox) Add(packets [][]byte) bool {
	if len(packets) == 0 || !o.queue.Add(packets) {
		return false
	}
	o.pending.Store(true)
	return true
}

// Pending reports whether packets wait.
func (o *Outbox) Pending() bool { return o.pending.Load() }

// Dropped serves [transport.DropCounter].
func (o *Outbox) Dropped() uint64 { return o.queue.Dropped() }

var batches = sync.Pool{New: func() any { return new(transport.Batch) }}

// Fill moves packets into b, until none is left or b has passed room bytes.
func (o *Outbox) Fill(b *Body, room int) {
	if !o.pending.Swap(false) {
		return
	}
	batch := batches.Get().(*transport.Batch)
	defer batches.Put(batch)
	for o.queue.TakeSome(batch, max(room-len(b.bytes), 1)) {
		for b.Order == 0 { // once more where the count wraps
			b.Order = o.filled.Add(1)
		}
		for _, p := range batch.Packets {
			b.bytes = stream.AppendFrame(b.bytes, p)
		}
		if len(b.bytes) >= room {
			o.pending.Store(true)
			return
		}
	}
}
