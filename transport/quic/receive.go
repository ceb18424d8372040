package quic

import (
	"context"
	"slices"
	"sync"

	"github.com/quic-go/quic-go/quicvarint"
)

const (
	// quic-go keeps only 128 received datagrams, and acknowledges those that
	// it drops. This many more can wait while a batch is being delivered.
	maxReceived = 1024
	maxBatch    = 64
)

func (t *tunnel) Receive(deliver func([][]byte)) error {
	in := &inbox{deliver: func(packets [][]byte) {
		if t.failure.Load() == nil {
			deliver(packets)
		}
	}}
	defer in.delivering.Wait()
	var fragments joiner
	for {
		datagram, err := t.conn.ReceiveDatagram(context.Background())
		if err != nil {
			return t.fail(explain(err))
		}
		if quarter, n, err := quicvarint.Parse(datagram); err == nil && quarter == t.quarter {
			if p := fragments.join(datagram[n:]); len(p) > 0 {
				in.add(p)
			}
		}
	}
}

// An inbox makes batches, since quic-go gives one datagram a call and cannot be
// asked whether another is waiting. It has a goroutine only while it has packets.
type inbox struct {
	deliver    func([][]byte)
	delivering sync.WaitGroup

	mu      sync.Mutex
	waiting *[][]byte // borrowed from lists
	busy    bool
}

var lists = sync.Pool{New: func() any { return new([][]byte) }}

func (in *inbox) add(p []byte) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.waiting == nil {
		in.waiting = lists.Get().(*[][]byte)
	}
	if len(*in.waiting) < maxReceived {
		*in.waiting = append(*in.waiting, p)
	}
	if !in.busy {
		in.busy = true
		in.delivering.Go(in.drain)
	}
}

func (in *inbox) drain() {
	for list := in.take(); list != nil; list = in.take() {
		for batch := range slices.Chunk(*list, maxBatch) {
			in.deliver(batch)
		}
		clear(*list)
		*list = (*list)[:0]
		lists.Put(list)
	}
}

// take returns nil if nothing waits, and the caller must then end.
func (in *inbox) take() *[][]byte {
	in.mu.Lock()
	defer in.mu.Unlock()
	list := in.waiting
	in.waiting = nil
	in.busy = list != nil
	return list
}
