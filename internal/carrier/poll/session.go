package poll

import (
	"math"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.zx2c4.com/wireguard/replay"

	"github.com/wgmux/wgmux/internal/carrier/fair"
	"github.com/wgmux/wgmux/internal/carrier/lobby"
	"github.com/wgmux/wgmux/internal/carrier/stream"
	"github.com/wgmux/wgmux/internal/carrier/web"
	"github.com/wgmux/wgmux/transport"
)

// maxRequests at once allows for some that a proxy holds on to after their
// client has gone. It is also how many connections a session keeps from the lobby.
const maxRequests = MaxConnections + 2

// A session is the [transport.Flow] of one client, whose requests may come on
// any connections.
type session struct {
	*Inbox
	outbox   Outbox
	token    web.Token
	keys     *Keys
	remote   netip.AddrPort
	guest    *lobby.Guest
	accepted atomic.Bool

	mu       sync.Mutex
	numbers  replay.Filter
	requests int
	expiry   *time.Timer     // runs while there are none
	waiting  []chan struct{} // closed to have a request answered; the oldest first
	sockets  []*stream.Socket
}

func newSession(l *lobby.Lobby, socket *stream.Socket, forwardedFor []netip.Addr, token web.Token) *session {
	s := &session{Inbox: NewInbox(), token: token, keys: NewKeys(token)}
	s.remote, _ = netip.ParseAddrPort(socket.RemoteAddr().String()) // or zero
	s.expiry = time.AfterFunc(Patience, func() { s.Close() })
	s.guest = l.Enter(fair.FromRemote(socket.RemoteAddr()), func() { s.Close() })
	s.guest.Invite(forwardedFor)
	return s
}

// serve returns when the session has ended.
func (s *session) serve(accept transport.Acceptor) {
	s.guest.Serve(s, func(flow transport.Flow, first [][]byte) transport.Receiver {
		receiver := accept(flow, first)
		s.accepted.Store(receiver != nil)
		return receiver
	})
	s.guest.Leave()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.expiry.Stop()
	for _, socket := range s.sockets {
		socket.Release()
	}
	s.sockets = nil
}

func (s *session) Send(packets [][]byte) error {
	if err := s.Err(); err != nil {
		return err
	}
	if s.outbox.Add(packets) {
		s.wake()
	}
	return nil
}

func (s *session) RemoteAddr() netip.AddrPort { return s.remote }

// Source tells a relay more than RemoteAddr can.
func (s *session) Source() fair.Source { return s.guest.Source() }

// Dropped serves [transport.DropCounter].
func (s *session) Dropped() uint64 { return s.outbox.Dropped() }

func (s *session) Close() error {
	s.End(net.ErrClosed)
	return nil
}

// fresh reports whether this is the first request with its number.
func (s *session) fresh(number uint64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.Err() == nil && s.numbers.ValidateCounter(number, math.MaxUint64)
}

// exchange takes a request's packets, and answers with ours.
func (s *session) exchange(w http.ResponseWriter, r *http.Request, socket *stream.Socket, t Ticket) {
	if !s.begin() {
		w.WriteHeader(http.StatusTooManyRequests)
		return
	}
	defer s.finish()
	socket.Invite(nil)
	if err := s.take(w, r); err != nil {
		w.WriteHeader(http.StatusRequestTimeout) // which a client tries again
		return
	}
	s.keepOpen(socket)
	held := s.wait(r.Context().Done(), t)
	if r.Context().Err() != nil {
		s.wake() // another, in its place
		return
	}
	body := NewBody()
	body.Number = t.Number
	body.Held = held
	s.outbox.Fill(body, t.Room)
	s.wake()
	respond(w, s.keys.Down, body)
}

func (s *session) take(w http.ResponseWriter, r *http.Request) error {
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(Patience)) // fails only once closed
	header, frames, err := s.keys.Up.Open(r.Body)
	if err != nil {
		return err
	}
	if _, err := s.Read(header.Order, frames, !s.accepted.Load()); err != nil {
		return err
	}
	return control.SetReadDeadline(time.Time{})
}

func (s *session) begin() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.requests == maxRequests {
		return false
	}
	s.requests++
	s.expiry.Stop()
	return true
}

func (s *session) finish() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests--
	if s.requests == 0 && s.Err() == nil {
		s.expiry.Reset(Patience)
	}
}

// keepOpen takes the connections that an accepted session used last out of
// their lobby, which would end them.
func (s *session) keepOpen(socket *stream.Socket) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.accepted.Load() || s.Err() != nil {
		return
	}
	if i := slices.Index(s.sockets, socket); i >= 0 {
		s.sockets = slices.Delete(s.sockets, i, i+1)
	} else {
		socket.Hold()
		socket.ExpectBursts()
	}
	s.sockets = append(s.sockets, socket)
	if len(s.sockets) > maxRequests {
		s.sockets[0].Release()
		s.sockets = slices.Delete(s.sockets, 0, 1)
	}
}
