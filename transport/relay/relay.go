// Package relay is the server's end: any listeners in front, one WireGuard
// behind.
//
// Each client gets a socket of its own towards WireGuard, which therefore sees
// an ordinary roaming peer. A client that shares the relay's secret has a
// session: all of its paths use one socket, and it chooses which of them
// carries the downlink. What is not a plausible WireGuard packet gets no state
// and no answer.
package relay

import (
	"cmp"
	"container/list"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/wgmux/wgmux/internal/control"
	"github.com/wgmux/wgmux/internal/wire"
	"github.com/wgmux/wgmux/transport"
)

// Options configure a [Relay]. All may be left out.
type Options struct {
	// ServerKey is WireGuard's public key. With it, an initiation for another
	// key counts as junk.
	ServerKey transport.Key
	// ClientKeys are the peers' public keys. Only LWO version 1 needs them,
	// and only for clients without the secret.
	ClientKeys []transport.Key
	// Secret switches sessions on.
	Secret transport.Secret
	// MaxClients caps the sockets towards WireGuard; the default is 16384. A
	// quarter of them may belong to clients that WireGuard has not answered,
	// and the oldest of those makes room for a newcomer.
	MaxClients int
	// Logger never gets a client's address.
	Logger *slog.Logger
}

// Stats are a relay's gauges, and its counters since it started.
type Stats struct {
	Clients    int    `json:"clients"`    // sockets towards WireGuard
	Unanswered int    `json:"unanswered"` // of those, the ones that WireGuard has not answered
	Sessions   int    `json:"sessions"`   // of those, the ones that share the secret
	Junk       uint64 `json:"junk"`       // packets that were not plausible, or under another secret
	Replayed   uint64 `json:"replayed"`   // control messages that had been seen before
	Refused    uint64 `json:"refused"`    // packets of newcomers that found no room or no socket
	// Unreachable counts the clients lost because WireGuard's port was closed.
	Unreachable uint64 `json:"unreachable"`
}

// A Relay forwards between listeners and one WireGuard server. Its methods may
// run concurrently.
type Relay struct {
	wireguard  transport.Candidate
	serverMAC  *wire.MAC1 // nil if the key is unknown
	box        *control.Box
	maxClients int
	log        *slog.Logger
	junk       atomic.Uint64
	workers    sync.WaitGroup

	// mu guards the tables, and what clients and flows do not mark otherwise.
	// Data under a known index never takes it.
	mu         sync.Mutex
	closed     bool
	listeners  map[*transport.Listener]struct{}
	clients    map[*client]struct{}
	unanswered list.List // of *client, oldest first
	sessions   map[control.SessionID]*client
	owners     map[uint32]*client // sessions, by the server's receiver index
	keys       keyring
	catalogue  [32]byte
	published  map[[32]byte][]byte // by SHA-256
	stats      Stats
	sweeper    *time.Timer // nil while there is no client
	lastWarned time.Time
}

// New returns a relay that forwards to wireguard and nowhere else. That is
// usually [transport.UDP] of a loopback address, and must dial at once.
func New(wireguard transport.Candidate, o Options) *Relay {
	r := &Relay{
		wireguard:  wireguard,
		box:        control.RelayBox(o.Secret),
		maxClients: cmp.Or(max(o.MaxClients, 0), 16384),
		log:        cmp.Or(o.Logger, slog.New(slog.DiscardHandler)),
		listeners:  map[*transport.Listener]struct{}{},
		clients:    map[*client]struct{}{},
		sessions:   map[control.SessionID]*client{},
		owners:     map[uint32]*client{},
		keys:       newKeyring(o.ClientKeys),
	}
	if o.ServerKey != (transport.Key{}) {
		r.serverMAC = new(wire.NewMAC1(o.ServerKey))
	}
	return r
}

// Serve relays l's clients until l breaks, or it or the relay is closed. It
// closes l, and returns what [transport.Listener.Serve] did.
func (r *Relay) Serve(l transport.Listener) error {
	defer l.Close()
	r.mu.Lock()
	if r.closed {
		r.mu.Unlock()
		return net.ErrClosed
	}
	r.listeners[&l] = struct{}{}
	r.workers.Add(1)
	r.mu.Unlock()

	defer func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.listeners, &l)
		r.workers.Done()
	}()
	return l.Serve(r.accept)
}

// Stats returns the current figures.
func (r *Relay) Stats() Stats {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := r.stats
	s.Clients, s.Unanswered, s.Sessions = len(r.clients), r.unanswered.Len(), len(r.sessions)
	s.Junk = r.junk.Load()
	return s
}

// Close closes every listener and socket, and waits until they have stopped.
func (r *Relay) Close() error {
	r.mu.Lock()
	r.closed = true
	var listeners []transport.Listener
	for l := range r.listeners {
		listeners = append(listeners, *l)
	}
	for c := range r.clients {
		r.drop(c)
	}
	if r.sweeper != nil {
		r.sweeper.Stop()
	}
	r.mu.Unlock()
	for _, l := range listeners {
		l.Close()
	}
	r.workers.Wait()
	return nil
}

// warn logs once in ten seconds at most, since strangers can cause these.
func (r *Relay) warn(message string, err error) {
	if now := time.Now(); now.Sub(r.lastWarned) >= 10*time.Second {
		r.lastWarned = now
		r.log.Warn(message, "error", err)
	}
}
