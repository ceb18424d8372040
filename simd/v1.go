package simd

// Bits of a packet's first word. Byte 1 is random but for its top bit.
const (
	v1Byte1  = 0xff00
	v1Marker = 0x8000
	v1Fixed  = 0xffff80ff
)

// A V1 applies LWO version 1, which masks 32 bytes of a data packet.
type V1 struct {
	mask   [32]byte // the key, less byte 1
	first  uint32   // the fixed bits of a masked packet's first word
	vector bool
}

// NewV1 returns the V1 for packets sent to the owner of a public key.
func NewV1(key [32]byte, k Kernel) *V1 {
	key[1] = 0
	first := le.Uint32(key[:]) ^ dataType | v1Marker
	return &V1{mask: key, first: first, vector: k.vector()}
}

// Encode masks the leading data packets. Each uses up one byte of noise, which
// should be random, so it also stops when those run out.
func (m *V1) Encode(packets [][]byte, noise []byte) int {
	packets = packets[:min(len(packets), len(noise))]
	if m.vector {
		return encodeV1(m, packets, noise)
	}
	k0, k1, k2, k3 := m.words()
	for i, p := range packets {
		if len(p) < minSize {
			return i
		}
		word := le.Uint64(p)
		if uint32(word) != dataType {
			return i
		}
		le.PutUint64(p, word^k0|v1Marker|uint64(noise[i])<<8)
		xorWord(p[8:16], k1)
		xorWord(p[16:24], k2)
		xorWord(p[24:32], k3)
	}
	return len(packets)
}

// Decode unmasks the leading packets that are masked data.
func (m *V1) Decode(packets [][]byte) int {
	if m.vector {
		return decodeV1(m, packets)
	}
	k0, k1, k2, k3 := m.words()
	first := m.first
	for i, p := range packets {
		if len(p) < minSize {
			return i
		}
		word := le.Uint64(p)
		if uint32(word)&v1Fixed != first {
			return i
		}
		le.PutUint64(p, word&^v1Byte1^k0)
		xorWord(p[8:16], k1)
		xorWord(p[16:24], k2)
		xorWord(p[24:32], k3)
	}
	return len(packets)
}

func (m *V1) words() (k0, k1, k2, k3 uint64) {
	return le.Uint64(m.mask[0:]), le.Uint64(m.mask[8:]), le.Uint64(m.mask[16:]), le.Uint64(m.mask[24:])
}

func xorWord(p []byte, mask uint64) { le.PutUint64(p, le.Uint64(p)^mask) }
