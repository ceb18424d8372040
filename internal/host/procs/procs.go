// Package procs runs a forwarding process on as few processors as its load needs.
//
// While Go has an idle processor, it wakes a second thread to look for work
// each time a packet arrives. For a process that is done with the packet in
// microseconds, that is a large part of its cost.
package procs

import (
	"os"
	"runtime"
	"time"
)

const (
	busyInterval = 250 * time.Millisecond
	idleInterval = 2 * time.Second
	// patience keeps the count from following every pause in the traffic.
	patience = 10 * time.Second
)

// Follow starts at one processor, and adds more under load, until stop is
// called. It does nothing if the user has set $GOMAXPROCS.
func Follow() (stop func()) {
	used, known := cpuTime()
	g := governor{procs: 1, limit: runtime.GOMAXPROCS(0)}
	if !known || g.limit == 1 || os.Getenv("GOMAXPROCS") != "" {
		return func() {}
	}
	runtime.GOMAXPROCS(g.procs)
	done := make(chan struct{})
	go func() {
		defer runtime.SetDefaultGOMAXPROCS()
		since := time.Now()
		wait := busyInterval
		for {
			select {
			case <-done:
				return
			case <-time.After(wait):
			}
			total, _ := cpuTime()
			wait = g.observe(total-used, time.Since(since))
			runtime.GOMAXPROCS(g.procs)
			used = total
			since = time.Now()
		}
	}()
	return func() { close(done) }
}

type governor struct {
	procs, limit int
	slack        time.Duration // for how long half as many would have done
}

// observe takes the processor time used in a span, and returns when to look again.
func (g *governor) observe(used, span time.Duration) time.Duration {
	load := used.Seconds() / span.Seconds() / float64(g.procs)
	if load > 0.25 {
		g.slack = 0
	} else {
		g.slack += span
	}
	switch {
	case load > 0.7:
		g.procs = min(2*g.procs, g.limit)
	case g.slack >= patience:
		g.procs = (g.procs + 1) / 2
		g.slack = 0
	}
	if load < 0.01 {
		return idleInterval
	}
	return busyInterval
}
