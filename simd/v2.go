package simd

// A V2 applies LWO version 2, which masks 16 bytes of a data packet. It takes
// 4 KiB, so share one among flows.
type V2 struct {
	// The mask depends only on the low byte of a packet's length. Byte 1 of
	// each is the marker: WireGuard has a zero there, so one XOR both masks
	// and marks, and one comparison checks marker, type and reserved bytes.
	masks  [256][16]byte
	vector bool
}

// NewV2 returns the V2 for a server's public key.
func NewV2(key [32]byte, k Kernel) *V2 {
	m := &V2{vector: k.vector()}
	for length := range m.masks {
		mask := &m.masks[length]
		for i := range mask {
			mask[i] = key[i] + byte(length+i)
		}
		mask[1] = mask[0]&0x3f | 0x40
	}
	return m
}

// Encode masks the leading data packets.
func (m *V2) Encode(packets [][]byte) int {
	if m.vector {
		return encodeV2(m, packets)
	}
	for i, p := range packets {
		if len(p) < minSize {
			return i
		}
		w0 := le.Uint64(p)
		w1 := le.Uint64(p[8:16])
		if uint32(w0) != dataType {
			return i
		}
		mask := &m.masks[byte(len(p))]
		le.PutUint64(p, w0^le.Uint64(mask[:]))
		le.PutUint64(p[8:16], w1^le.Uint64(mask[8:]))
	}
	return len(packets)
}

// Decode unmasks the leading packets that are masked data.
func (m *V2) Decode(packets [][]byte) int {
	if m.vector {
		return decodeV2(m, packets)
	}
	for i, p := range packets {
		if len(p) < minSize {
			return i
		}
		mask := &m.masks[byte(len(p))]
		w0 := le.Uint64(p) ^ le.Uint64(mask[:])
		w1 := le.Uint64(p[8:16]) ^ le.Uint64(mask[8:])
		if uint32(w0) != dataType {
			return i
		}
		le.PutUint64(p, w0)
		le.PutUint64(p[8:16], w1)
	}
	return len(packets)
}
