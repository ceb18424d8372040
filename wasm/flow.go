package wasm

import (
	"time"

	"github.com/wgmux/wgmux/internal/wasm/abi"
	"github.com/wgmux/wgmux/transport"
)

// Limits on timers. Those of an instance rest ten times as long as they have
// run, so together they get about a tenth of a core.
const (
	minTimer        = 10 * time.Millisecond
	minTimerPerFlow = 100 * time.Microsecond // so 10000 timers a second at most
	restFactor      = 10
	maxTimerArrears = 100 * time.Millisecond
)

// A flow is the [transport.Codec] for one peer. Its engine's lock guards it.
type flow struct {
	engine *engine
	wire   transport.Wire
	budget budget

	handle      uint32
	attached    bool // open in the current instance
	ended       bool
	handshaking bool

	timer *time.Timer
	due   time.Time // zero if the timer is not set
}

func (f *flow) Encode(b *transport.Batch) { f.transform(exportEncode, b) }
func (f *flow) Decode(b *transport.Batch) { f.transform(exportDecode, b) }

// transform passes a batch through the module, in as many calls as it takes.
func (f *flow) transform(fn export, b *transport.Batch) {
	e := f.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	e.inputs = append(e.inputs[:0], b.Packets...)
	b.Packets = b.Packets[:0]
	defer clear(e.inputs)
	for rest := e.inputs; len(rest) > 0 && f.ensureOpen(); {
		n := e.instance.load(rest)
		if n == 0 { // larger than any datagram
			rest = rest[1:]
			continue
		}
		if fn == exportEncode {
			f.budget.earnOutward(rest[:n])
		} else {
			f.budget.earnInward(rest[:n])
		}
		f.call(fn, rest[:n], b)
		rest = rest[n:]
	}
}

// ensureOpen makes f known to the instance if need be, and reports whether it is.
func (f *flow) ensureOpen() bool {
	e := f.engine
	if !f.attached && !f.ended && e.instance != nil {
		if hasRoom := e.attach(f); hasRoom {
			f.call(exportOpen, nil, nil)
		}
	}
	return f.attached && !f.ended
}

// call runs one of the module's functions, and does what it asks for.
func (f *flow) call(fn export, inputs [][]byte, b *transport.Batch) {
	e := f.engine
	in := e.instance
	count, err := in.call(fn, f.handle, uint32(len(inputs)))
	if err == nil {
		err = f.collect(fn, count, inputs, b)
	}
	if err != nil {
		e.crash(err)
		return
	}
	if in.requests.timerSet {
		f.setTimer(in.requests.timer)
	}
	if in.requests.handshakingSet {
		f.handshaking = in.requests.handshaking
	}
	if in.requests.failure != nil {
		f.fail(e.module.wrapError(in.requests.failure))
	}
}

func (f *flow) fail(reason error) {
	if !f.ended {
		f.ended = true
		f.wire.Fail(reason)
	}
}

// setTimer replaces the flow's timer. A negative delay cancels it.
func (f *flow) setTimer(delay time.Duration) {
	if delay < 0 {
		f.due = time.Time{}
		if f.timer != nil {
			f.timer.Stop()
		}
		return
	}
	open := len(f.engine.flows) - len(f.engine.free)
	delay = max(delay, minTimer, time.Duration(open)*minTimerPerFlow)
	f.due = time.Now().Add(delay)
	if f.timer == nil {
		f.timer = time.AfterFunc(delay, f.fire)
	} else {
		f.timer.Reset(delay)
	}
}

func (f *flow) fire() {
	e := f.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	now := time.Now()
	if f.ended || f.due.IsZero() || now.Before(f.due) {
		return // it was changed while this goroutine waited for the lock
	}
	if e.timersRested.Before(now) {
		e.timersRested = now
	}
	if wait := e.timersRested.Sub(now) - maxTimerArrears; wait > 0 {
		f.setTimer(wait)
		return
	}
	f.due = time.Time{}
	in := e.instance
	f.call(exportTimer, nil, nil)
	// Fuel alone undercounts code that misses the cache.
	e.timersRested = e.timersRested.Add(restFactor * max(in.sandbox.Spent(), time.Since(now)))
}

// Handshaking serves [transport.Handshaker].
func (f *flow) Handshaking() bool {
	f.engine.mu.Lock()
	defer f.engine.mu.Unlock()
	return f.handshaking && !f.ended
}

func (f *flow) Close() error {
	e := f.engine
	if e.role == abi.Client {
		defer e.close()
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	f.ended = true
	if f.attached {
		e.detach(f)
		if _, err := e.instance.call(exportClose, f.handle, 0); err != nil {
			e.crash(err)
		}
	}
	return nil
}
