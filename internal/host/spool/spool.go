// Package spool keeps an output that nobody reads from blocking a daemon.
package spool

import (
	"bytes"
	"fmt"
	"io"
	"sync"
	"time"
)

const (
	maxQueued = 256 << 10 // bytes
	// patience is how long a write may take before its reader counts as absent.
	patience = 50 * time.Millisecond
)

// A Writer passes writes on in order. While its reader keeps up, each has been
// made when Write returns. Otherwise they queue, and then are dropped and counted.
// Its methods may run concurrently.
type Writer struct {
	out io.Writer

	mu      sync.Mutex
	queue   []byte
	drained chan struct{} // closed when the queue has been written; nil if it has
	stalled bool
	dropped uint64
	untold  int // of those, the lines that the output has not heard of
}

// New returns a Writer for out.
func New(out io.Writer) *Writer { return &Writer{out: out} }

// Write never fails.
func (w *Writer) Write(p []byte) (int, error) {
	if drained := w.add(p); drained != nil {
		w.wait(drained, patience)
	}
	return len(p), nil
}

// add returns what to wait for, if anything.
func (w *Writer) add(p []byte) <-chan struct{} {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.untold > 0 || len(w.queue) > maxQueued {
		lines := bytes.Count(p, []byte{'\n'})
		w.untold += lines
		w.dropped += uint64(lines)
		return nil
	}
	w.queue = append(w.queue, p...)
	if w.drained == nil {
		w.drained = make(chan struct{})
		go w.drain()
	}
	if w.stalled {
		return nil
	}
	return w.drained
}

func (w *Writer) wait(drained <-chan struct{}, limit time.Duration) {
	select {
	case <-drained:
	case <-time.After(limit):
		w.mu.Lock()
		defer w.mu.Unlock()
		w.stalled = w.drained != nil
	}
}

func (w *Writer) drain() {
	for text := w.take(); text != nil; text = w.take() {
		if n, err := w.out.Write(text); err != nil {
			w.mu.Lock()
			w.dropped += uint64(bytes.Count(text[n:], []byte{'\n'}))
			w.mu.Unlock()
		}
	}
}

func (w *Writer) take() []byte {
	w.mu.Lock()
	defer w.mu.Unlock()
	text := w.queue
	w.queue = nil
	if w.untold > 0 {
		text = fmt.Appendf(text, "wgmux: %d lines were dropped here, since nobody read them\n", w.untold)
		w.untold = 0
	}
	if text == nil {
		close(w.drained)
		w.drained = nil
		w.stalled = false
	}
	return text
}

// Flush waits until the queue is written, or the time is up.
func (w *Writer) Flush(limit time.Duration) {
	w.mu.Lock()
	drained := w.drained
	w.mu.Unlock()
	if drained != nil {
		w.wait(drained, limit)
	}
}

// Dropped returns how many lines were lost.
func (w *Writer) Dropped() uint64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.dropped
}
