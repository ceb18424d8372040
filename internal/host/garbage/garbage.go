// Package garbage sets how much garbage a forwarding process lets gather.
//
// Go's default is as much as is in use. That doubles the memory of a relay with
// many clients. And it has a sidecar with one collect hundreds of times a second,
// if its transport allocates for each packet, as QUIC and Shadowsocks must.
package garbage

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"time"

	"github.com/wgmux/wgmux/internal/edition"
)

const (
	// minRoom is Go's own smallest heap, which it scales by the percentage too.
	minRoom = 4 << 20
	maxRoom = 16 << 20
	// interval is how long the room should last.
	interval = 250 * time.Millisecond
	// leastPercent is for heaps so large that maxRoom is too little.
	leastPercent = 25
)

// Follow frees what the start has left, and adjusts the collector after each
// collection until stop is called. It does nothing if the user has set $GOGC, or
// in the small build, which has its own.
func Follow() (stop func()) {
	if os.Getenv("GOGC") != "" || edition.Small {
		return func() {}
	}
	f := &follower{last: takeSample()}
	if f.last.allocated > maxRoom { // as by compiling a module, which leaves 60 MiB
		debug.FreeOSMemory()
	}
	f.await()
	return f.stop
}

type follower struct {
	mu      sync.Mutex
	last    sample
	stopped bool
}

// await has adjust called after the next collection, which finds the bait unreachable.
func (f *follower) await() {
	bait := new(*byte) // with a pointer, or it would share its memory with others
	runtime.AddCleanup(bait, (*follower).adjust, f)
}

func (f *follower) adjust() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.stopped {
		return
	}
	now := takeSample()
	debug.SetGCPercent(percent(f.last, now))
	f.last = now
	f.await()
}

func (f *follower) stop() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.stopped = true
	debug.SetGCPercent(100)
}

// A sample is in bytes.
type sample struct {
	at        time.Time
	inUse     uint64 // what the percentage is taken of
	allocated uint64 // ever
}

func takeSample() sample {
	m := []metrics.Sample{
		{Name: "/gc/heap/allocs:bytes"},
		{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}, {Name: "/gc/scan/globals:bytes"},
	}
	metrics.Read(m)
	s := sample{at: time.Now(), allocated: m[0].Value.Uint64()}
	for _, part := range m[1:] {
		s.inUse += part.Value.Uint64()
	}
	return s
}

// percent returns a value for GOGC.
func percent(before, now sample) int {
	span := max(now.at.Sub(before.at), time.Millisecond)
	wanted := float64(now.allocated-before.allocated) * interval.Seconds() / span.Seconds()
	room := min(max(wanted, minRoom), maxRoom)
	return max(int(100*room/float64(max(now.inUse, minRoom))), leastPercent)
}
