package multiplexer

import (
	"context"
	"fmt"
	"sync"
	"time"
)

// A filter is known to block at the fourth handshake with one name in a second.
// The window is longer, since a network may bunch them.
const (
	burstTurns  = 3
	burstWindow = 1250 * time.Millisecond
)

// turns keep the TLS handshakes for each server name apart: one is in flight,
// and only a few begin in a short time.
type turns struct {
	mu    sync.Mutex
	names map[string]*nameTurns // as many as the candidates have had
}

type nameTurns struct {
	taken chan struct{}         // holds one value during a turn
	began [burstTurns]time.Time // oldest first; belongs to whoever has the turn
}

func (t *turns) of(name string) *nameTurns {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.names == nil {
		t.names = map[string]*nameTurns{}
	}
	if t.names[name] == nil {
		t.names[name] = &nameTurns{taken: make(chan struct{}, 1)}
	}
	return t.names[name]
}

// take waits for a turn. Only if isPaced does it count towards a burst.
func (t *turns) take(ctx context.Context, name string, isPaced bool) (done func(), err error) {
	n := t.of(name)
	select {
	case n.taken <- struct{}{}:
	case <-ctx.Done():
		return nil, fmt.Errorf("waiting for another TLS handshake: %w", ctx.Err())
	}
	done = sync.OnceFunc(func() { <-n.taken })
	if !isPaced {
		return done, nil
	}
	if wait := time.Until(n.began[0].Add(burstWindow)); wait > 0 {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			done()
			return nil, fmt.Errorf("waiting for another TLS handshake: %w", ctx.Err())
		}
	}
	copy(n.began[:], n.began[1:])
	n.began[burstTurns-1] = time.Now()
	return done, nil
}
