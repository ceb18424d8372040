//go:build !linux

package netwatch

import (
	"context"
	"time"
)

const (
	tick  = 2 * time.Second
	slack = 3 * time.Second
)

// watchClock takes a tick that is late by the wall clock for sleep. That holds
// whether the monotonic clock stops meanwhile, as on macOS, or not.
func watchClock(ctx context.Context, poke func()) error {
	for {
		before := time.Now().Round(0) // drops the monotonic reading
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(tick):
		}
		if time.Since(before) > tick+slack {
			poke()
		}
	}
}
