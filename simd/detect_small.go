//go:build !purego && (amd64 || arm64) && small

package simd

import "golang.org/x/sys/cpu"

// The ciphers link this package anyway, and cpuid would add 0.1 MB.
func haveVector() bool { return cpu.X86.HasAVX2 || cpu.ARM64.HasASIMD }
