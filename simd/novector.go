//go:build purego || !(amd64 || arm64)

package simd

func haveVector() bool { return false }

// These let the callers compile; haveVector keeps them from being called.

func encodeV1(*V1, [][]byte, []byte) int { panic("unreachable") }
func decodeV1(*V1, [][]byte) int         { panic("unreachable") }
func encodeV2(*V2, [][]byte) int         { panic("unreachable") }
func decodeV2(*V2, [][]byte) int         { panic("unreachable") }
