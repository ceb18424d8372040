package garbage

import (
	"context"
	"runtime"
	"runtime/debug"
	"time"
)

const (
	restInterval = 3 * time.Second
	// restingRate is the most that a resting process allocates in that time.
	restingRate = 256 << 10
)

// FreeAtRest gives memory back whenever a burst of work has ended, until ctx ends.
// WireGuard pools 64 KiB for each packet that it has queued, which Go would keep for minutes.
func FreeAtRest(ctx context.Context) {
	var r rest
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(restInterval):
		}
		if r.begins(takeSample().allocated) {
			runtime.GC() // a pool's items outlive one collection
			debug.FreeOSMemory()
		}
	}
}

// A rest has the bytes ever allocated, at the last look and at the last freeing.
type rest struct{ seen, freed uint64 }

func (r *rest) begins(allocated uint64) bool {
	quiet := allocated-r.seen < restingRate
	r.seen = allocated
	if !quiet || allocated-r.freed < maxRoom {
		return false
	}
	r.freed = allocated
	return true
}
