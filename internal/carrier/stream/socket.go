package stream

import (
	"errors"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/wgmux/wgmux/internal/carrier/lobby"
)

const (
	// A write that takes this long ends the stream.
	stallTimeout = 60 * time.Second
	// Layers answer pings by themselves, also those of a peer that never reads.
	maxPending = 1 << 20
)

// A Socket is the bottom of a stream. It is an ordinary [net.Conn] for the
// handshakes. Once it belongs to a [Conn], Write only collects bytes. So no
// layer ever waits with a lock held or half a record sent, and a batch reaches
// the kernel in one piece however the layers cut it up.
type Socket struct {
	net.Conn
	kernel     kernel
	guest      *lobby.Guest // at a listener
	heard      atomic.Bool  // something has been read
	collecting atomic.Bool

	mu      sync.Mutex
	corked  bool    // a batch is coming down, and a flush will follow
	pending *[]byte // from scratch; nil when there is nothing

	flushing sync.Mutex
}

// scratch lends buffers for writing, so that an idle stream holds none.
var scratch = sync.Pool{New: func() any { return new([]byte) }}

func borrowScratch() *[]byte {
	b := scratch.Get().(*[]byte)
	*b = (*b)[:0]
	return b
}

// NewSocket takes conn over.
func NewSocket(conn net.Conn) *Socket {
	s := &Socket{Conn: conn, kernel: portable{conn}}
	// Not any syscall.Conn: a wrapper's descriptor would bypass its disguise.
	if tcp, ok := conn.(*net.TCPConn); ok {
		_ = tcp.SetNoDelay(true)
		s.kernel = newKernel(tcp)
	}
	return s
}

func (s *Socket) Read(p []byte) (int, error) {
	read := s.Conn.Read
	if s.collecting.Load() { // and so has only one reader
		read = s.kernel.read
	}
	n, err := read(p)
	if n > 0 && s.guest != nil && !s.heard.Load() {
		s.heard.Store(true)
		s.guest.Spoke()
	}
	return n, err
}

func (s *Socket) Write(p []byte) (int, error) {
	if !s.collecting.Load() {
		return s.Conn.Write(p)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.corked { // a layer speaks for itself
		if s.pending == nil {
			go s.flushOrClose()
		} else if len(*s.pending) > maxPending {
			return 0, errors.New("the other end asks for answers and does not read them")
		}
	}
	pending := s.borrowPending()
	*pending = append(*pending, p...)
	return len(p), nil
}

// ExpectBursts suits the congestion control to requests and responses. Cubic
// starts each slowly after a pause, and then overflows a queue with its tail.
func (s *Socket) ExpectBursts() { s.kernel.expectBursts() }

// Close closes the connection, and frees its place at a listener.
func (s *Socket) Close() error {
	if s.guest != nil {
		s.guest.Leave()
	}
	return s.Conn.Close()
}

// borrowPending runs under the lock.
func (s *Socket) borrowPending() *[]byte {
	if s.pending == nil {
		s.pending = borrowScratch()
	}
	return s.pending
}

// collect lets add append to what the next flush writes.
func (s *Socket) collect(add func(pending []byte) []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	pending := s.borrowPending()
	*pending = add(*pending)
}

func (s *Socket) cork(on bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.corked = on
}

// tryFlush never waits. If it returns false, flush must follow.
func (s *Socket) tryFlush() bool {
	if !s.flushing.TryLock() {
		return false
	}
	defer s.flushing.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pending == nil {
		return true
	}
	bytes := *s.pending
	if n := s.kernel.writeNow(bytes); n < len(bytes) {
		*s.pending = slices.Delete(bytes, 0, n)
		return false
	}
	scratch.Put(s.pending)
	s.pending = nil
	return true
}

func (s *Socket) flush() error {
	return s.wait(func() error {
		s.mu.Lock()
		bytes := s.pending
		s.pending = nil
		s.mu.Unlock()
		if bytes == nil {
			return nil
		}
		defer scratch.Put(bytes)
		_, err := s.Conn.Write(*bytes)
		return err
	})
}

func (s *Socket) flushOrClose() {
	if s.flush() != nil {
		s.Close()
	}
}

// wait runs what waits for the path, up to stallTimeout.
func (s *Socket) wait(write func() error) error {
	s.flushing.Lock()
	defer s.flushing.Unlock()
	// A connection without deadlines can still be closed.
	_ = s.SetWriteDeadline(time.Now().Add(stallTimeout))
	err := write()
	_ = s.SetWriteDeadline(time.Time{})
	return err
}
