package poll

import (
	"crypto/rand"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/wgmux/wgmux/internal/carrier/lobby"
	"github.com/wgmux/wgmux/internal/carrier/seen"
	"github.com/wgmux/wgmux/internal/carrier/stream"
	"github.com/wgmux/wgmux/internal/carrier/web"
	"github.com/wgmux/wgmux/transport"
)

// A Server has the sessions of one listener. Those that the acceptor has not
// taken are limited by a lobby, as connections are.
type Server struct {
	folder string
	gate   *web.Gate
	accept transport.Acceptor
	lobby  lobby.Lobby
	opened seen.Set // the nonces of tickets that asked for a session

	mu       sync.RWMutex
	sessions map[SessionID]*session
}

// NewServer serves the tickets that follow path.
func NewServer(path string, gate *web.Gate, accept transport.Acceptor) *Server {
	return &Server{folder: Folder(path), gate: gate, accept: accept, sessions: map[SessionID]*session{}}
}

// Folder returns what comes before a ticket, for the path of a URL.
func Folder(path string) string { return strings.TrimSuffix(path, "/") + "/" }

// Shutdown ends every session, and waits until every receiver has been told.
func (s *Server) Shutdown() {
	s.lobby.Close()
	s.lobby.Wait()
}

// Handle reports whether r, which came on socket, was a client's. If not, it has
// touched neither r nor w.
func (s *Server) Handle(w http.ResponseWriter, r *http.Request, socket *stream.Socket) bool {
	cut := strings.LastIndexByte(r.URL.Path, '/') + 1
	sealed, ok := decodeTicket(r.URL.Path[cut:])
	if !ok || r.Method != http.MethodPost {
		return false
	}
	// Both are checked, so that timing does not tell which was wrong.
	path := web.Equal(r.URL.Path[:cut], s.folder)
	var ticket Ticket
	token, pass, ok := s.gate.Find(func(token web.Token) bool {
		opened, ok := NewKeys(token).open(sealed)
		if ok {
			ticket = opened
		}
		return ok
	})
	opening := ticket.Session == SessionID{}
	if !path || !ok || (opening && !s.opened.Add(seen.ID(sealed))) {
		s.gate.Reject()
		return false
	}
	if opening {
		s.open(w, r, socket, admitted{ticket, token, pass})
		return true
	}
	s.mu.RLock()
	found := s.sessions[ticket.Session]
	s.mu.RUnlock()
	if found == nil || found.token != token || !found.fresh(ticket.Number) {
		s.gate.Reject()
		return false
	}
	found.exchange(w, r, socket, ticket)
	return true
}

// admitted is a ticket, and what let it in.
type admitted struct {
	Ticket
	token web.Token
	pass  web.Pass
}

func (s *Server) open(w http.ResponseWriter, r *http.Request, socket *stream.Socket, a admitted) {
	forwardedFor := web.ForwardedFor(r)
	socket.Invite(nil) // a proxy's connection may bring others next
	if _, err := io.Copy(io.Discard, io.LimitReader(r.Body, MaxBody)); err != nil {
		return
	}
	var id SessionID
	rand.Read(id[:])
	opened := newSession(&s.lobby, socket, forwardedFor, a.token)
	s.mu.Lock()
	s.sessions[id] = opened
	s.mu.Unlock()
	go func() {
		defer a.pass.OnRevoke(func() { opened.Close() })()
		opened.serve(s.accept)
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.sessions, id)
	}()
	body := NewBody()
	body.Number = a.Number
	body.bytes = append(body.bytes, id[:]...)
	respond(w, opened.keys.Down, body)
}

// respond frees body.
func respond(w http.ResponseWriter, mask Mask, body *Body) {
	defer body.Free()
	mask.Seal(body)
	header := w.Header()
	header.Set("Content-Type", "application/octet-stream")
	header.Set("Content-Length", strconv.Itoa(len(body.bytes)))
	header.Set("Cache-Control", "no-store, no-transform")
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(Patience)) // fails only once closed
	_, _ = w.Write(body.bytes)                                                   // lost, as a datagram may be
}
