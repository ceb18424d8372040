package multiplexer_test

import (
	"encoding/binary"
	"sync"
	"time"
)

// A transfer sends full-size packets as TCP would: its window grows until one is lost.
type transfer struct {
	from, to *model
	payload  byte

	mu                sync.Mutex
	received          uint32 // by the far end
	sent              uint32
	acked, delivered  uint32 // the newest number in a receipt, and its count
	recovered         uint32 // losses up to here have been paid for
	window, threshold float64
	heard             time.Time
}

// transfer runs one until stop is called.
func (w *world) transfer(payload byte) (stop func()) {
	t := &transfer{from: w.server, to: w.client, payload: payload}
	if payload == bulkUp {
		t.from, t.to = t.to, t.from
	}
	use := func(t *transfer) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.bulk = t
	}
	use(t)
	stopped := make(chan struct{})
	go func() {
		for sleep(w.t.Context(), 250*ms) {
			w.usher.wait("transfer")
			select {
			case <-stopped:
				return
			default:
				t.checkTimeout()
			}
		}
	}()
	return func() {
		use(nil)
		close(stopped)
	}
}

func (t *transfer) checkTimeout() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if time.Since(t.heard) < second {
		return
	}
	t.heard = time.Now()
	t.threshold = max(t.window/2, 8)
	t.window = 1
	t.acked = t.sent
	t.fill()
}

// take takes a packet of the transfer at either end.
func (t *transfer) take(payload []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	be := binary.BigEndian
	number := be.Uint32(payload[1:])
	if payload[0] != receipt {
		t.received++
		t.to.send(be.AppendUint32(be.AppendUint32([]byte{receipt}, number), t.received)...)
		return
	}
	delivered := be.Uint32(payload[5:])
	lost := number > t.acked && number-t.acked > delivered-t.delivered
	switch {
	case lost && number > t.recovered:
		t.window = max(0.7*t.window, 2)
		t.threshold = t.window
		t.recovered = t.sent
	case t.window < t.threshold:
		t.window++
	default:
		t.window = min(t.window+1/t.window, 64)
	}
	t.acked = max(t.acked, number)
	t.delivered = max(t.delivered, delivered)
	t.heard = time.Now()
	t.fill()
}

func (t *transfer) fill() {
	for float64(t.sent-t.acked+1) <= t.window {
		t.sent++
		t.from.send(binary.BigEndian.AppendUint32([]byte{t.payload}, t.sent)...)
	}
}

// goodput returns the bytes a second of a full-size payload that arrived in the last d.
func (w *world) goodput(payload byte, d time.Duration) float64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	arrivals := w.arrivals[payload]
	n := 0
	for n < len(arrivals) && time.Since(arrivals[len(arrivals)-1-n]) < d {
		n++
	}
	return float64(n*fullSize) / d.Seconds()
}
