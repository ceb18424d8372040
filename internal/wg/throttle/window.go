package throttle

import (
	"slices"
	"sync"
	"time"
)

const (
	// limit lets the device work on one full batch while it reads the next.
	limit = 64
	// patience is longer than a slow router takes to encrypt a batch.
	patience = 100 * time.Millisecond
)

// A window follows the batches that are inside the device, in one direction.
//
// The device drops packets without a word, so counting them in and out would
// drift. But it works in place and in order: a buffer that comes out shows
// that every earlier one is done with.
type window struct {
	shrunk chan struct{}

	mu      sync.Mutex
	batches []batch // oldest first
}

type batch struct {
	last *byte // the start of its last buffer
	size int
}

func newWindow() *window { return &window{shrunk: make(chan struct{}, 1)} }

func lastOf(buffers [][]byte) *byte { return &buffers[len(buffers)-1][0] }

func (w *window) enter(buffers [][]byte) {
	if len(buffers) == 0 {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.batches = append(w.batches, batch{lastOf(buffers), len(buffers)})
}

func (w *window) leave(buffers [][]byte) {
	if len(buffers) == 0 {
		return
	}
	last := lastOf(buffers)
	w.mu.Lock()
	defer w.mu.Unlock()
	// From the newest, since a dropped packet's buffer may be in use again.
	for i, b := range slices.Backward(w.batches) {
		if b.last == last {
			w.batches = append(w.batches[:0], w.batches[i+1:]...)
			break
		}
	}
	select {
	case w.shrunk <- struct{}{}:
	default:
	}
}

// wait returns once there is room to fill these buffers.
func (w *window) wait(buffers [][]byte) {
	w.forgetRefused(buffers)
	if !w.full() {
		return
	}
	timeout := time.NewTimer(patience)
	defer timeout.Stop()
	for w.full() {
		select {
		case <-w.shrunk:
		case <-timeout.C: // they were all dropped, or wait for a handshake
			w.forgetAll()
		}
	}
}

// forgetRefused keeps junk from holding the rest up. The device replaces each
// buffer that it queues, so one that it offers again was refused.
func (w *window) forgetRefused(buffers [][]byte) {
	w.mu.Lock()
	defer w.mu.Unlock()
	newest := len(w.batches) - 1
	if newest >= 0 && w.batches[newest].last == lastOf(buffers[:w.batches[newest].size]) {
		w.batches = w.batches[:newest]
	}
}

func (w *window) forgetAll() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.batches = w.batches[:0]
}

func (w *window) full() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	packets := 0
	for _, b := range w.batches {
		packets += b.size
	}
	return packets >= limit
}
