// Package netwatch tells when the paths through a host's network may have changed.
package netwatch

import (
	"context"
	"fmt"
	"sync"
	"time"
)

// settle is how long a burst of events is gathered: a link that goes down
// takes its addresses and routes with it.
const settle = 20 * time.Millisecond

// A source calls poke for each event, until it fails or the context ends.
type source func(ctx context.Context, poke func()) error

// Watch calls changed when the machine wakes from sleep and, on Linux, Windows
// and macOS, when a link, address, route or routing rule changes. Calls never overlap,
// and end before Watch does. It returns nil when ctx ends, or why it cannot go on.
func Watch(ctx context.Context, changed func()) error {
	sources, err := openSources()
	if err == nil {
		err = gather(ctx, sources, changed)
	}
	if err != nil {
		return fmt.Errorf("watch the network: %w", err)
	}
	return nil
}

func gather(parent context.Context, sources []source, changed func()) error {
	var running sync.WaitGroup
	defer running.Wait()
	ctx, fail := context.WithCancelCause(parent)
	defer fail(nil)
	pending := make(chan struct{}, 1)
	poke := func() {
		select {
		case pending <- struct{}{}:
		default:
		}
	}
	for _, run := range sources {
		running.Go(func() { fail(run(ctx, poke)) })
	}
	for {
		select {
		case <-ctx.Done():
			select {
			case <-parent.Done():
				return nil
			default:
				return context.Cause(ctx)
			}
		case <-pending:
		}
		// Counted from the first event, so that a storm cannot put the call off.
		time.Sleep(settle)
		select {
		case <-pending:
		default:
		}
		changed()
	}
}
