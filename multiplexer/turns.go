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
	taken  chan struct{}         // holds one value during a turn
	pacing chan struct{}         // and while one waits for the pace, which holds up no leg of a chain
	began  [burstTurns]time.Time // oldest first; belongs to whoever is pacing
}

func (t *turns) of(name string) *nameTurns {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.names == nil {
		t.names = map[string]*nameTurns{}
	}
	if t.names[name] == nil {
		t.names[name] = &nameTurns{taken: make(chan struct{}, 1), pacing: make(chan struct{}, 1)}
	}
	return t.names[name]
}

// take waits for a turn. Only if isPaced does it count towards a burst.
func (t *turns) take(ctx context.Context, name string, isPaced bool) (done func(), err error) {
	n := t.of(name)
	if isPaced {
		if err := enter(ctx, n.pacing); err != nil {
			return nil, err
		}
		defer func() { <-n.pacing }()
		if wait := time.Until(n.began[0].Add(burstWindow)); wait > 0 {
			select {
			case <-time.After(wait):
			case <-ctx.Done():
				return nil, errNoTurn(ctx)
			}
		}
	}
	if err := enter(ctx, n.taken); err != nil {
		return nil, err
	}
	if isPaced {
		copy(n.began[:], n.began[1:])
		n.began[burstTurns-1] = time.Now()
	}
	return sync.OnceFunc(func() { <-n.taken }), nil
}

func enter(ctx context.Context, gate chan<- struct{}) error {
	select {
	case gate <- struct{}{}:
		return nil
	case <-ctx.Done():
		return errNoTurn(ctx)
	}
}

func errNoTurn(ctx context.Context) error {
	return fmt.Errorf("waiting for another TLS handshake: %w", ctx.Err())
}
