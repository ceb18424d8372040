package wasm

import (
	"fmt"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/wgmux/wgmux/internal/wasm/abi"
	"github.com/wgmux/wgmux/transport"
)

const (
	maxFlows = 1 << 14
	// restartDelay keeps a stranger who can crash a module from taking more
	// than a small part of a core, and is short enough for TCP to ride out.
	restartDelay = 250 * time.Millisecond
)

// An engine is the instance behind one path or one listener, and its flows.
type engine struct {
	module   *Module
	role     uint32
	settings [][]byte
	overhead int

	mu       sync.Mutex // for each batch; it also guards the flows
	instance *instance  // nil after a crash
	stopped  error      // why there is none
	closed   bool
	restart  *time.Timer

	flows []*flow  // those that are open in the instance, by handle
	free  []uint32 // the handles of its gaps
	// timersRested is when the timers have made up for the time that they ran.
	timersRested time.Time

	inputs, sends [][]byte // reused by each call
}

// dial returns a client's only flow, which the module may use at once.
func (e *engine) dial(w transport.Wire) (transport.Codec, error) {
	f := &flow{engine: e, wire: w, budget: budget{established: true}}
	e.mu.Lock()
	f.ensureOpen()
	err := e.stopped
	e.mu.Unlock()
	if err != nil {
		e.close()
		return nil, err
	}
	return f, nil
}

// accept returns a relay's flow, which the module learns of with its first batch.
func (e *engine) accept(w transport.Wire) (transport.Codec, error) {
	return &flow{engine: e, wire: w}, nil
}

// attach gives f the handle that was freed last, so handles stay small.
func (e *engine) attach(f *flow) bool {
	if len(e.free) == 0 {
		if len(e.flows) == maxFlows {
			e.module.events.Print(slog.LevelWarn, "too many flows for one module", slog.Int("limit", maxFlows))
			return false
		}
		e.free = append(e.free, uint32(len(e.flows)))
		e.flows = append(e.flows, nil)
	}
	f.handle = e.free[len(e.free)-1]
	e.free = e.free[:len(e.free)-1]
	e.flows[f.handle] = f
	f.attached = true
	return true
}

func (e *engine) detach(f *flow) {
	e.flows[f.handle] = nil
	e.free = append(e.free, f.handle)
	f.attached = false
	f.handshaking = false
	f.setTimer(-1)
}

// crash discards an instance that broke a rule. A client's path fails with it.
// A relay keeps its flows, and opens them in the next instance: a stranger's
// packet may be the cause, and should cost the others as little as possible.
func (e *engine) crash(err error) {
	e.stop(e.module.wrapError(fmt.Errorf("stopped: %w", err)), e.role == abi.Client)
	if e.role == abi.Relay {
		e.restartLater(err)
	}
}

func (e *engine) stop(reason error, failFlows bool) {
	if e.instance != nil {
		e.instance.sandbox.Close()
	}
	e.instance = nil
	e.stopped = reason
	for _, f := range e.flows {
		if f == nil {
			continue
		}
		e.detach(f)
		if failFlows {
			f.fail(reason)
		}
	}
	e.flows = nil
	e.free = nil
}

func (e *engine) restartLater(cause error) {
	e.module.events.Print(slog.LevelWarn, "stopped a module, and will start it afresh", slog.Any("error", cause))
	e.restart = time.AfterFunc(restartDelay, func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		if e.closed {
			return
		}
		var err error
		if e.instance, _, err = newInstance(e.module.program, e.role, e.settings); err != nil {
			e.restartLater(err)
		} else {
			e.stopped = nil
		}
	})
}

// close may be called again.
func (e *engine) close() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed {
		return
	}
	e.closed = true
	if e.restart != nil {
		e.restart.Stop()
	}
	e.stop(e.module.wrapError(net.ErrClosed), true)
	e.module.forget(e)
}
