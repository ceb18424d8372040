package chain

import (
	"crypto/rand"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/wgmux/wgmux/internal/session/control"
	"github.com/wgmux/wgmux/transport"
)

// maxKept is the most legs that a Server keeps for each direction. A client uses
// them in order and has at most maxPool ahead, so the oldest is long spent.
const maxKept = 64

// A Server is the relay's end of a chain. It is the [transport.Flow] that leads
// back to the client, and its methods may run concurrently.
type Server struct {
	mu       sync.Mutex
	up, down []*ServerLeg // the oldest first
	spender  spender
	remote   netip.AddrPort
	closed   bool
}

// A ServerLeg is one flow of a Server.
type ServerLeg struct {
	// Down is set if the leg is for the downlink. Its Grant must echo Challenge,
	// so that nothing can be aimed at a stranger.
	Down      bool
	Challenge control.Challenge

	flow   transport.Flow
	opened time.Time
	outlet *outlet // nil until the grant
}

// Add takes a flow over, which has brought a Leg.
func (s *Server) Add(flow transport.Flow, down bool) *ServerLeg {
	leg := &ServerLeg{Down: down, flow: flow, opened: time.Now()}
	rand.Read(leg.Challenge[:])
	s.mu.Lock()
	defer s.mu.Unlock()
	s.remote = flow.RemoteAddr()
	legs := &s.up
	if down {
		legs = &s.down
	}
	*legs = append(*legs, leg)
	if len(*legs) > maxKept {
		s.remove((*legs)[0])
	}
	return leg
}

// Grant takes a Grant that has come on leg.
func (s *Server) Grant(leg *ServerLeg, m control.Message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if m.Challenge != leg.Challenge || leg.outlet != nil || !slices.Contains(s.down, leg) {
		return
	}
	leg.outlet = &outlet{to: leg.flow, left: m.Allowance, until: leg.opened.Add(life), turn: m.Turn}
	s.spender.add(leg.outlet, time.Now())
}

// Remove closes a leg.
func (s *Server) Remove(leg *ServerLeg) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.remove(leg)
}

func (s *Server) remove(leg *ServerLeg) {
	is := func(other *ServerLeg) bool { return other == leg }
	s.up = slices.DeleteFunc(s.up, is)
	s.down = slices.DeleteFunc(s.down, is)
	s.spender.remove(leg.outlet)
	leg.flow.Close()
}

// Sweep closes the legs that are too old to be in use.
func (s *Server) Sweep() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, leg := range slices.Concat(s.up, s.down) {
		if time.Since(leg.opened) > life+linger {
			s.remove(leg)
		}
	}
}

// Send spends the client's grants, or holds the packets for the next.
func (s *Server) Send(packets [][]byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return net.ErrClosed
	}
	s.spender.send(packets, time.Now())
	return nil
}

// RemoteAddr returns that of the newest leg.
func (s *Server) RemoteAddr() netip.AddrPort {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.remote
}

// Close closes every leg. None may be added afterwards.
func (s *Server) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	for _, leg := range slices.Concat(s.up, s.down) {
		s.remove(leg)
	}
	return nil
}
