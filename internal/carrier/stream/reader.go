package stream

import (
	"encoding/binary"
	"io"
	"math/bits"
	"sync"
	"sync/atomic"
)

// A reader's buffer doubles whenever a read fills it, and is given back once
// packets come one at a time.
const (
	idleRead   = 256 // for what an idle tunnel sends
	packetRead = 2 << 10
	maxRead    = 256 << 10 // holds any frame
	// Until something has been sent to the other end, it may be one of thousands
	// of strangers. Their buffers grow only for a frame, and only to hold a jumbo one.
	strangerRead = 16 << 10
)

type readBuffer struct {
	bytes   []byte
	packets [][]byte
}

// readBuffers has a pool for each power of two, up to maxRead.
var readBuffers [19]sync.Pool

func poolOf(size int) *sync.Pool { return &readBuffers[bits.TrailingZeros(uint(size))] }

func borrowReadBuffer(size int) *readBuffer {
	if b, ok := poolOf(size).Get().(*readBuffer); ok {
		return b
	}
	return &readBuffer{bytes: make([]byte, size)}
}

type frameReader struct {
	*readBuffer
	filled   int
	busySize int // what an idle buffer grows to
}

// readFrames delivers the packets that each read completes, until one fails.
// While known is false, it skips frames above strangerRead.
func readFrames(r io.Reader, known *atomic.Bool, deliver func([][]byte)) error {
	f := frameReader{readBuffer: borrowReadBuffer(idleRead), busySize: packetRead}
	for {
		n, err := r.Read(f.bytes[f.filled:])
		f.filled += n
		if err == nil && known.Load() && f.hasCutABatch() {
			f.keep(f.bytes, f.nextSize(0, true))
			continue
		}
		rest := f.deliver(deliver)
		if err != nil {
			return err
		}
		size := f.nextSize(len(rest), known.Load())
		if len(rest) == size {
			if err := skipFrame(r, rest); err != nil {
				return err
			}
			rest = nil
		}
		f.keep(rest, size)
	}
}

// hasCutABatch reports whether a buffer that can grow has filled up inside a frame. A batch
// that is delivered in parts costs a system call for each, and nothing joins them again.
func (f *frameReader) hasCutABatch() bool {
	return f.filled == len(f.bytes) && f.filled < maxRead && endsInsideAFrame(f.bytes)
}

// deliver returns the start of a frame that is not whole yet.
func (f *frameReader) deliver(deliver func([][]byte)) (rest []byte) {
	rest = f.bytes[:f.filled]
	for {
		f.packets, rest = SplitFrames(f.packets[:0], rest)
		if len(f.packets) == 0 {
			return rest
		}
		deliver(f.packets)
	}
}

// nextSize returns that of the next read's buffer, given the bytes that are left over.
func (f *frameReader) nextSize(rest int, known bool) int {
	size := len(f.bytes)
	outgrown := f.filled == size && size < maxRead
	strangerMayGrow := rest == size && size < strangerRead
	switch {
	case outgrown && (known || strangerMayGrow):
		return max(2*size, f.busySize)
	case rest == 0 && f.filled < packetRead && size > idleRead:
		f.busySize = max(size/2, packetRead)
		return idleRead
	}
	return size
}

// keep moves rest to the start of a buffer of this size.
func (f *frameReader) keep(rest []byte, size int) {
	if old := f.readBuffer; size != len(old.bytes) {
		defer poolOf(len(old.bytes)).Put(old)
		f.readBuffer = borrowReadBuffer(size)
	} else if len(rest) == f.filled {
		return // or a large frame that trickles in is copied each time
	}
	f.filled = copy(f.bytes, rest)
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
