package stream

import "encoding/binary"

const (
	lengthSize = 2
	// The list of a buffer's packets would else be eight times its size.
	maxBatch = 256
)

// AppendFrame appends a packet of at most 65,535 bytes, after its length.
func AppendFrame(frames, packet []byte) []byte {
	frames = binary.BigEndian.AppendUint16(frames, uint16(len(packet)))
	return append(frames, packet...)
}

// SplitFrames appends the packets of the whole frames in b, up to maxBatch, and
// returns what is left. Any bytes are valid, so that junk gives no reason to hang up.
func SplitFrames(packets [][]byte, b []byte) (_ [][]byte, rest []byte) {
	for len(b) >= lengthSize && len(packets) < maxBatch {
		end := lengthSize + int(binary.BigEndian.Uint16(b))
		if end > len(b) {
			break
		}
		if end > lengthSize {
			packets = append(packets, b[lengthSize:end:end])
		}
		b = b[end:]
	}
	return packets, b
}

func endsInsideAFrame(b []byte) bool {
	end := 0
	for end+lengthSize <= len(b) {
		end += lengthSize + int(binary.BigEndian.Uint16(b[end:]))
	}
	return end != len(b)
}
