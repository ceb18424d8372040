package stream

import (
	"encoding/binary"
	"io"
	"sync/atomic"
)

const (
	lengthSize = 2
	// A reader's buffer starts small, for strangers and idle clients, and
	// doubles whenever a read fills it. The largest holds any frame.
	minRead = 2 << 10
	maxRead = 256 << 10
	// Until something has been sent to the other end, it may be one of thousands
	// of strangers. Their buffers grow only for a frame, and only to hold a jumbo one.
	strangerRead = 16 << 10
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

// readFrames delivers the packets that each read completes, until one fails.
// While known is false, it skips frames above strangerRead.
func readFrames(r io.Reader, known *atomic.Bool, deliver func([][]byte)) error {
	buf := make([]byte, 0, minRead)
	var packets [][]byte
	for {
		n, err := r.Read(buf[len(buf):cap(buf)])
		buf = buf[:len(buf)+n]
		rest := buf
		for {
			packets, rest = SplitFrames(packets[:0], rest)
			if len(packets) == 0 {
				break
			}
			deliver(packets)
		}
		if err != nil {
			return err
		}
		outgrown := len(buf) == cap(buf) && cap(buf) < maxRead
		frameTooLarge := len(rest) == cap(buf)
		strangerMayGrow := frameTooLarge && cap(buf) < strangerRead
		switch {
		case outgrown && (known.Load() || strangerMayGrow):
			buf = make([]byte, 0, 2*cap(buf))
		case frameTooLarge:
			if err := skipFrame(r, buf); err != nil {
				return err
			}
			rest = nil
		}
		if len(rest) != len(buf) { // or a large frame that trickles in is copied each time
			buf = append(buf[:0], rest...)
		}
	}
}

// skipFrame discards the rest of the frame whose start fills buf.
func skipFrame(r io.Reader, buf []byte) error {
	for left := lengthSize + int(binary.BigEndian.Uint16(buf)) - len(buf); left > 0; {
		n, err := r.Read(buf[:min(left, len(buf))])
		left -= n
		if err != nil {
			return err
		}
	}
	return nil
}
