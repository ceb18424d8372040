//go:build !purego && (amd64 || arm64)

package simd

// encodeV1 needs a byte of noise for each packet.
//
//go:noescape
func encodeV1(m *V1, packets [][]byte, noise []byte) int

//go:noescape
func decodeV1(m *V1, packets [][]byte) int

//go:noescape
func encodeV2(m *V2, packets [][]byte) int

//go:noescape
func decodeV2(m *V2, packets [][]byte) int
