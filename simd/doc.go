// Package simd masks batches of WireGuard data packets for package lwo.
//
// Each method works in place on the leading packets of a batch, stops before
// the first that is not a well-formed data packet, and returns how many it
// did. The caller deals with that one, which is rare, and calls again.
//
// The kernels use AVX2 on amd64 and NEON on arm64. Other processors, and
// builds with the purego tag, get a portable version that works on 64-bit
// words. A [V1] or [V2] never changes, so its methods may run concurrently.
package simd

import "encoding/binary"

// A Kernel is a way to do the work. All give the same results.
type Kernel uint8

const (
	// Fastest is the vector kernel if there is one, and otherwise Portable.
	Fastest Kernel = iota
	// Portable is plain Go. It is the yardstick for tests and benchmarks.
	Portable
)

func (k Kernel) vector() bool { return k == Fastest && haveVector() }

// The assembly gets these through go_asm.h.
const (
	dataType = 4  // a data packet's first four bytes, little-endian
	minSize  = 32 // of a data packet
)

// The portable kernels read each word once. Reading one at two widths makes the
// compiler fall back to single bytes.
var le = binary.LittleEndian
