//go:build unix

package benchmarks

import (
	"syscall"
	"time"
)

// cpuTime is what the process has used, in the kernel too. A busy machine
// changes it less than the time on the clock.
func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // fails only on bad arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
