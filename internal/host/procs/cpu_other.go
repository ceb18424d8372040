//go:build !linux

package procs

import "time"

// Elsewhere the gain was never measured, so Go's default stays.
func cpuTime() (used time.Duration, known bool) { return 0, false }
