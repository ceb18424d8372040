package poll

import (
	"errors"
	"io"
	"math/bits"
	"sync"
	"time"

	"github.com/wgmux/wgmux/internal/carrier/backlog"
	"github.com/wgmux/wgmux/internal/carrier/stream"
)

const (
	// longestOvertaking is how long a body waits for an earlier one, which may be lost.
	// That one may also be on a new connection, which takes a few round trips.
	longestOvertaking = 800 * time.Millisecond
	maxAhead          = 64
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
	early uint64        // bit n: the body n+1 after last has been delivered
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
	defer in.finish(order)
	for kept := 0; err == nil; {
		if kept == len(buf.bytes) {
			return size, errors.New("a frame is too large")
		}
		var n int
		n, err = frames.Read(buf.bytes[kept:])
		size += n
		rest := buf.bytes[:kept+n]
		for {
			buf.packets, rest = stream.SplitFrames(buf.packets[:0], rest)
			if len(buf.packets) == 0 {
				break
			}
			in.deliverInTurn(order, buf.packets)
		}
		kept = copy(buf.bytes, rest)
	}
	if errors.Is(err, io.EOF) {
		return size, nil
	}
	return size, err
}

// deliverInTurn lets the handshakes and control messages at the start go ahead.
// A probe that waited for another body would make a sound path look dead.
func (in *Inbox) deliverInTurn(order uint32, packets [][]byte) {
	if in.blocked(order) != nil {
		urgent := 0
		for urgent < len(packets) && backlog.IsUrgent(packets[urgent]) {
			urgent++
		}
		in.deliverNow(packets[:urgent])
		packets = packets[urgent:]
		if len(packets) > 0 {
			in.awaitTurn(order)
		}
	}
	in.deliverNow(packets)
}

func (in *Inbox) deliverNow(packets [][]byte) {
	select {
	case <-in.started:
	case <-in.ended:
	}
	in.delivering.Lock()
	defer in.delivering.Unlock()
	if in.deliver != nil && len(packets) > 0 {
		in.deliver(packets)
	}
}

// awaitTurn gives up on the earlier bodies after a while.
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
			in.mu.Lock()
			in.skipTo(order - 1)
			in.mu.Unlock()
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

// finish notes that a body has been delivered. One with only urgent packets may
// be ahead of its turn, and must not take that of the others.
func (in *Inbox) finish(order uint32) {
	in.mu.Lock()
	defer in.mu.Unlock()
	ahead := order - in.last
	if ahead > 1 && ahead <= maxAhead {
		in.early |= 1 << (ahead - 1)
		return
	}
	in.skipTo(order)
}

// skipTo ends the turn of a body and of all before it. It runs under the lock.
func (in *Inbox) skipTo(order uint32) {
	ahead := order - in.last
	if int32(ahead) <= 0 {
		return
	}
	in.early >>= ahead
	done := bits.TrailingZeros64(^in.early)
	in.early >>= done
	in.last = order + uint32(done)
	if in.moved != nil {
		close(in.moved)
		in.moved = nil
	}
}
