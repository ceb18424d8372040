package stream

import (
	"encoding/binary"
	"io"
)

const (
	lengthSize = 2
	// A reader's buffer starts small, for strangers and idle clients, and
	// doubles whenever a read fills it. The largest holds any frame.
	minRead = 2 << 10
	maxRead = 256 << 10
)

func appendFrame(frames, packet []byte) []byte {
	return append(binary.BigEndian.AppendUint16(frames, uint16(len(packet))), packet...)
}

// splitFrames appends the packets of the whole frames in b, and returns what
// is left. Any bytes are valid, so that junk gives no reason to hang up.
func splitFrames(packets [][]byte, b []byte) (_ [][]byte, rest []byte) {
	for len(b) >= lengthSize {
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

// readFrames delivers the packets that each read completes, until one fails.
func readFrames(r io.Reader, deliver func([][]byte)) error {
	buf := make([]byte, 0, minRead)
	var packets [][]byte
	for {
		n, err := r.Read(buf[len(buf):cap(buf)])
		buf = buf[:len(buf)+n]
		var rest []byte
		if packets, rest = splitFrames(packets[:0], buf); len(packets) > 0 {
			deliver(packets)
		}
		if err != nil {
			return err
		}
		if len(buf) == cap(buf) && cap(buf) < maxRead {
			buf = make([]byte, 0, 2*cap(buf))
		}
		if len(rest) != len(buf) { // or a large frame that trickles in is copied each time
			buf = append(buf[:0], rest...)
		}
	}
}
