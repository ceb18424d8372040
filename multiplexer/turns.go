package multiplexer

import (
	"context"
	"fmt"
	"sync"
)

// turns lets one TLS handshake for each server name be in flight.
type turns struct {
	mu    sync.Mutex
	taken map[string]chan struct{} // closed when that turn ends
}

func (t *turns) take(ctx context.Context, name string) (done func(), err error) {
	for {
		t.mu.Lock()
		ended, busy := t.taken[name]
		if !busy {
			if t.taken == nil {
				t.taken = map[string]chan struct{}{}
			}
			ended = make(chan struct{})
			t.taken[name] = ended
		}
		t.mu.Unlock()
		if !busy {
			return sync.OnceFunc(func() {
				t.mu.Lock()
				defer t.mu.Unlock()
				delete(t.taken, name)
				close(ended)
			}), nil
		}
		select {
		case <-ended:
		case <-ctx.Done():
			return nil, fmt.Errorf("waiting for another TLS handshake: %w", ctx.Err())
		}
	}
}
