package multiplexer_test

import (
	"bytes"
	"context"
	"sync"
	"testing"
	"time"

	"github.com/wgmux/wgmux/internal/session/control"
	"github.com/wgmux/wgmux/transport"
)

// An eavesdropper keeps the newest ack on a candidate's first path, and can put
// packets of its own on that path.
type eavesdropper struct {
	transport.ObfuscatedTransport

	mu      sync.Mutex
	newest  []byte
	deliver func([][]byte)
}

func (w *world) eavesdrop() *eavesdropper {
	e := new(eavesdropper)
	dial := w.candidates[0].Dial
	w.candidates[0].Dial = func(ctx context.Context, d transport.Dialer) (transport.ObfuscatedTransport, error) {
		inner, err := dial(ctx, d)
		if err != nil || e.ObfuscatedTransport != nil {
			return inner, err
		}
		e.ObfuscatedTransport = inner
		return e, nil
	}
	return e
}

func (e *eavesdropper) Receive(deliver func([][]byte)) error {
	return e.ObfuscatedTransport.Receive(func(packets [][]byte) {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.deliver = deliver
		if m, ok := control.ClientBox(secret).Open(bytes.Clone(packets[0])); ok && m.Kind == control.Ack {
			e.newest = bytes.Clone(packets[0])
		}
		deliver(packets)
	})
}

// inject delivers what forge makes of the newest ack, every 10 ms.
func (e *eavesdropper) inject(ctx context.Context, forge func(ack []byte) []byte) {
	for sleep(ctx, 10*ms) {
		e.mu.Lock()
		e.deliver([][]byte{forge(bytes.Clone(e.newest))})
		e.mu.Unlock()
	}
}

// A filter that has cut a path must not be able to make it look alive.
func TestFalseAcksKeepNoDeadPath(t *testing.T) {
	// Each forgery names a later join than the one before.
	forged := func(change func(*control.Message)) func([]byte) []byte {
		var later uint64
		return func(ack []byte) []byte {
			m, _ := control.ClientBox(secret).Open(ack)
			later++
			m.Acked += later
			change(&m)
			return control.RelayBox(secret).Seal(m, 0)
		}
	}
	for name, forge := range map[string]func([]byte) []byte{
		"replayed":          func(ack []byte) []byte { return ack },
		"another session's": forged(func(m *control.Message) { m.Session[0]++ }),
		"another path's":    forged(func(m *control.Message) { m.Path++ }),
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, 2, secret, func(w *world) {
				e := w.eavesdrop()
				w.connect()
				w.ports[0].SetFate(blocked)
				ctx, stop := context.WithTimeout(w.t.Context(), 3*time.Second)
				defer stop()
				go e.inject(ctx, forge)
				w.expectSilenceUnder(second, pong, 4*second)
				w.expect("b", 2)
			})
		})
	}
}
