package doctor

import (
	"cmp"
	"context"
	"slices"
	"time"
)

const (
	// A load test ends after this time, or 4 MiB each way. Its start, in which a
	// filter's bucket empties, does not count.
	loadTime   = 2500 * time.Millisecond
	loadWarmUp = 500 * time.Millisecond
	loadProbes = 4096

	// The probes in flight: enough for 5 Mbit/s at a round trip of 400 ms.
	firstWindow = 4
	maxWindow   = 256

	// A candidate overtakes one that the user prefers only if it is clearly faster.
	fasterBy = 1.2
)

// testLoad has the relay echo as much as the path will take. So it finds the rate
// of the slower direction.
func (e *exam) testLoad(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, loadTime)
	defer cancel()
	wait := e.wait()
	probe := func(ctx context.Context) error { return e.side.Probe(ctx, bulkProbe-e.candidate.ControlOverhead) }
	results := make(chan error, maxWindow)
	began := time.Now()
	window := firstWindow
	var sent, inFlight, counted int
	warm := false
	for {
		for inFlight < window && sent < loadProbes && ctx.Err() == nil {
			inFlight++
			sent++
			go func() { results <- e.try(ctx, probe, wait) }()
		}
		if inFlight == 0 {
			break
		}
		inFlight--
		if err := <-results; err != nil {
			window = max(window-1, firstWindow)
			continue
		}
		window = min(window+1, maxWindow)
		counted++
		if !warm && time.Since(began) > loadWarmUp && sent < loadProbes/2 {
			warm = true
			began = time.Now()
			counted = 0
		}
	}
	e.Mbit = new(float64(8*bulkProbe*counted) / 1e6 / time.Since(began).Seconds())
}

// rank numbers the findings that had a load test, from 1 for the best.
func rank(findings []Finding) {
	var left []*Finding
	for i := range findings {
		if findings[i].Mbit != nil {
			left = append(left, &findings[i])
		}
	}
	for place := 1; len(left) > 0; place++ {
		fastest := slices.MaxFunc(left, func(a, b *Finding) int { return cmp.Compare(*a.Mbit, *b.Mbit) })
		i := slices.IndexFunc(left, func(f *Finding) bool { return *f.Mbit*fasterBy >= *fastest.Mbit })
		left[i].Rank = place
		left = slices.Delete(left, i, i+1)
	}
}
