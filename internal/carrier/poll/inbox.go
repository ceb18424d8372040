package poll

import (
	"errors"
	"io"
	"sync"
	"time"

	"github.com/wgmux/wgmux/internal/carrier/stream"
)

const (
	// longestOvertaking is how long a body waits for an earlier one, which may be lost.
	// That one may also be on a new connection, which takes a few round trips.
	longestOvertaking = 800 * time.Millisecond
	// A read holds any frame, or for a stranger any jumbo one.
	memberRead   = 128 << 10
	strangerRead = 16 << 10
)

// An Inbox delivers the packets of bodies, which come side by side. It restores
// their order, since TCP inside the tunnel would take the disorder for loss.
type Inbox struct {
	started, ended chan struct{}

	delivering sync.Mutex
	deliver    func(packets [][]byte) // nil before and after Receive

	mu    sync.Mutex
	last  uint32        // the order of the newest body that has had its turn
	moved chan struct{} // closed when last changes; nil if nobody waits
	cause error
}

// NewInbox returns an open inbox.
func NewInbox() *Inbox {
	return &Inbox{started: make(chan struct{}), ended: make(chan struct{})}
}

// Receive follows the rules of [transport.ObfuscatedTransport.Receive].
func (in *Inbox) Receive(deliver func(packets [][]byte)) error {
	in.setDeliver(deliver)
	close(in.started)
	<-in.ended
	in.setDeliver(nil)
	return in.Err()
}

func (in *Inbox) setDeliver(deliver func(packets [][]byte)) {
	in.delivering.Lock()
	defer in.delivering.Unlock()
	in.deliver = deliver
}

// End makes Receive return the first cause that is given.
func (in *Inbox) End(cause error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.cause == nil {
		in.cause = cause
		close(in.ended)
	}
}

// Err returns that cause, or nil.
func (in *Inbox) Err() error {
	select {
	case <-in.ended:
		return in.cause
	default:
		return nil
	}
}

type readBuffer struct {
	bytes   []byte
	packets [][]byte
}

var (
	memberBuffers   = sync.Pool{New: func() any { return &readBuffer{bytes: make([]byte, memberRead)} }}
	strangerBuffers = sync.Pool{New: func() any { return &readBuffer{bytes: make([]byte, strangerRead)} }}
)

// Read delivers the frames of one body, and returns how many bytes it had.
// A stranger is one of whom there may be thousands.
func (in *Inbox) Read(order uint32, frames io.Reader, stranger bool) (size int, err error) {
	if order == 0 {
		_, err := io.Copy(io.Discard, frames)
		return 0, err
	}
	pool := &memberBuffers
	if stranger {
		pool = &strangerBuffers
	}
	buf := pool.Get().(*readBuffer)
	defer pool.Put(buf)
	defer in.pass(order)
	for kept := 0; err == nil; {
		if kept == len(buf.bytes) {
			return size, errors.New("a frame is too large")
		}
		var n int
		n, err = fill(frames, buf.bytes[kept:])
		if size == 0 {
			in.awaitTurn(order)
		}
		size += n
		kept = copy(buf.bytes, in.deliverFrames(buf, kept+n))
	}
	if errors.Is(err, io.EOF) {
		return size, nil
	}
	return size, err
}

// fill differs from [io.ReadFull] in that a body's end is not taken for a break.
func fill(r io.Reader, buf []byte) (n int, err error) {
	for n < len(buf) && err == nil {
		var more int
		more, err = r.Read(buf[n:])
		n += more
	}
	return n, err
}

// deliverFrames returns what is left of buf's first n bytes.
func (in *Inbox) deliverFrames(buf *readBuffer, n int) (rest []byte) {
	select {
	case <-in.started:
	case <-in.ended:
	}
	in.delivering.Lock()
	defer in.delivering.Unlock()
	rest = buf.bytes[:n]
	for {
		buf.packets, rest = stream.SplitFrames(buf.packets[:0], rest)
		if len(buf.packets) == 0 {
			return rest
		}
		if in.deliver != nil {
			in.deliver(buf.packets)
		}
	}
}

func (in *Inbox) awaitTurn(order uint32) {
	moved := in.blocked(order)
	if moved == nil {
		return
	}
	limit := time.NewTimer(longestOvertaking)
	defer limit.Stop()
	for ; moved != nil; moved = in.blocked(order) {
		select {
		case <-moved:
		case <-limit.C:
			return
		case <-in.ended:
			return
		}
	}
}

// blocked returns nil if no earlier body is missing, or else what to wait for.
func (in *Inbox) blocked(order uint32) <-chan struct{} {
	in.mu.Lock()
	defer in.mu.Unlock()
	if int32(order-in.last) <= 1 {
		return nil
	}
	if in.moved == nil {
		in.moved = make(chan struct{})
	}
	return in.moved
}

func (in *Inbox) pass(order uint32) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if int32(order-in.last) <= 0 {
		return
	}
	in.last = order
	if in.moved != nil {
		close(in.moved)
		in.moved = nil
	}
}
