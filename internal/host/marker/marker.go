// Package marker changes the firewall mark of sockets that are already open.
package marker

import (
	"cmp"
	"slices"
	"sync"
	"syscall"

	"github.com/wgmux/wgmux/bypass"
)

// A Marker is a firewall mark that can change while sockets are open. The zero
// value is ready, and until it is given a mark it needs no privilege and works
// on every system. Its methods may run concurrently.
type Marker struct {
	mu      sync.Mutex
	mark    uint32
	sockets []*markedSocket
	pruneAt int
}

// A markedSocket holds no descriptor of its own: a RawConn refuses to act once
// its socket is closed, so a reused number is never marked by mistake.
type markedSocket struct {
	conn syscall.RawConn
	mark uint32
}

// Hook returns the hook that gives sockets the current mark, and later ones.
func (m *Marker) Hook() bypass.Hook {
	return func(_ string, conn syscall.RawConn) error {
		m.mu.Lock()
		defer m.mu.Unlock()
		s := &markedSocket{conn: conn}
		if err := s.set(m.mark); err != nil {
			return err
		}
		// Pruning at twice the number left keeps the cost per socket constant.
		if len(m.sockets) >= m.pruneAt {
			m.sockets = slices.DeleteFunc(m.sockets, (*markedSocket).closed)
			m.pruneAt = 2*len(m.sockets) + 16
		}
		m.sockets = append(m.sockets, s)
		return nil
	}
}

// Set marks every open socket that passed the hook, and all future ones. Zero
// means no mark. A connected socket takes the new route with its next packet,
// but keeps its source address.
//
// The mark holds even if Set fails, so that later dials fail too instead of
// going unmarked.
func (m *Marker) Set(mark uint32) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.mark = mark
	var first error
	for _, s := range m.sockets {
		if err := s.set(mark); err != nil && !s.closed() {
			first = cmp.Or(first, err)
		}
	}
	return first
}

func (s *markedSocket) set(mark uint32) error {
	if s.mark == mark {
		return nil
	}
	if err := bypass.Mark(mark)("", s.conn); err != nil {
		return err
	}
	s.mark = mark
	return nil
}

func (s *markedSocket) closed() bool { return s.conn.Control(func(uintptr) {}) != nil }
