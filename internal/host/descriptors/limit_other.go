//go:build !unix

package descriptors

import "math"

// Limit returns the largest number, since only Unix has a limit.
func Limit() uint64 { return math.MaxUint64 }
