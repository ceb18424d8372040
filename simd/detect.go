//go:build !purego && (amd64 || arm64) && !small

package simd

import (
	"runtime"

	"github.com/klauspost/cpuid/v2"
)

func haveVector() bool {
	if runtime.GOARCH == "amd64" {
		return cpuid.CPU.Supports(cpuid.AVX2)
	}
	return cpuid.CPU.Supports(cpuid.ASIMD)
}
