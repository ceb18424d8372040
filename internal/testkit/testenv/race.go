//go:build race

package testenv

// Race tells whether the race detector is on. It makes sync.Pool drop items,
// so counts of allocations mean nothing.
const Race = true
