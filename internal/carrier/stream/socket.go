package stream

import (
	"errors"
	"net"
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
	guest    *lobby.Guest     // at a listener
	heard    atomic.Bool      // something has been read
	writeNow func([]byte) int // writes what fits without waiting; may be nil

	mu         sync.Mutex
	collecting bool
	corked     bool // a batch is coming down, and a flush will follow
	pending    []byte

	flushing sync.Mutex
	writing  []byte
}

// NewSocket takes conn over.
func NewSocket(conn net.Conn) *Socket {
	s := &Socket{Conn: conn}
	// Not any syscall.Conn: a wrapper's descriptor would bypass its disguise.
	if tcp, ok := conn.(*net.TCPConn); ok {
		_ = tcp.SetNoDelay(true)
		s.writeNow = tune(tcp)
	}
	return s
}

func (s *Socket) Read(p []byte) (int, error) {
	n, err := s.Conn.Read(p)
	if n > 0 && s.guest != nil && !s.heard.Load() {
		s.heard.Store(true)
		s.guest.Spoke()
	}
	return n, err
}

func (s *Socket) Write(p []byte) (int, error) {
	s.mu.Lock()
	if !s.collecting {
		s.mu.Unlock()
		return s.Conn.Write(p)
	}
	defer s.mu.Unlock()
	if !s.corked { // a layer speaks for itself
		if len(s.pending) > maxPending {
			return 0, errors.New("the other end asks for answers and does not read them")
		}
		if len(s.pending) == 0 {
			go func() {
				if s.flush() != nil {
					s.Close()
				}
			}()
		}
	}
	s.pending = append(s.pending, p...)
	return len(p), nil
}

// Close closes the connection, and frees its place at a listener.
func (s *Socket) Close() error {
	if s.guest != nil {
		s.guest.Leave()
	}
	return s.Conn.Close()
}

func (s *Socket) stopBlocking() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.collecting = true
}

// collect lets add append to what the next flush writes.
func (s *Socket) collect(add func(pending []byte) []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pending = add(s.pending)
}

func (s *Socket) cork(on bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.corked = on
}

// tryFlush never waits. If it returns false, flush must follow.
func (s *Socket) tryFlush() bool {
	if s.writeNow == nil || !s.flushing.TryLock() {
		return false
	}
	defer s.flushing.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.pending) > 0 {
		s.pending = append(s.pending[:0], s.pending[s.writeNow(s.pending):]...)
	}
	return len(s.pending) == 0
}

func (s *Socket) flush() error {
	s.flushing.Lock()
	defer s.flushing.Unlock()
	s.mu.Lock()
	s.writing, s.pending = s.pending, s.writing
	s.pending = s.pending[:0]
	s.mu.Unlock()
	if len(s.writing) == 0 {
		return nil
	}
	// A connection without deadlines can still be closed.
	_ = s.SetWriteDeadline(time.Now().Add(stallTimeout))
	_, err := s.Conn.Write(s.writing)
	_ = s.SetWriteDeadline(time.Time{})
	return err
}
