// Package relay is the server's end: any listeners in front, one WireGuard
// behind.
//
// Each client gets a socket of its own towards WireGuard, which therefore sees
// an ordinary roaming peer. A client that shares a secret with the relay has a
// session: all of its paths use one socket, and it chooses which of them
// carries the downlink. What is not a plausible WireGuard packet gets no state
// and no answer.
package relay

import (
	"cmp"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/wgmux/wgmux/internal/carrier/fair"
	"github.com/wgmux/wgmux/internal/carrier/secrets"
	"github.com/wgmux/wgmux/internal/carrier/udpio"
	"github.com/wgmux/wgmux/internal/session/control"
	"github.com/wgmux/wgmux/transport"
)

// Options configure a [Relay]. All may be left out.
type Options struct {
	// ServerKey is WireGuard's public key. With it, an initiation for another
	// key is dropped.
	ServerKey transport.Key
	// ClientKeys are the peers' public keys. Only LWO version 1 needs them,
	// and only for clients without a secret.
	ClientKeys []transport.Key
	// Secrets switch sessions on. A client needs any one of them. Each is
	// tried on a stranger's control message, so keep them few.
	Secrets []transport.Secret
	// MaxClients caps the sockets towards WireGuard; the default is 16384. A
	// quarter of them may belong to clients that WireGuard has not answered,
	// and 16 to one peer. Whoever holds the most makes room for a newcomer.
	MaxClients int
	// Logger gets no client's address or key, unless LogClients is set.
	Logger *slog.Logger
	// LogClients logs when a client comes, moves and goes.
	LogClients bool
}

// A Relay forwards between listeners and one WireGuard server. Its methods may
// run concurrently.
type Relay struct {
	wireguard transport.Candidate
	started   time.Time
	log       *slog.Logger
	keys      atomic.Pointer[keyring]
	secrets   secrets.Set[*control.Box]
	workers   sync.WaitGroup
	pool      udpio.Pool
	turns     turns

	junk, wrongSecret, wrongKey atomic.Uint64

	// mu guards the tables, and what clients and flows do not mark otherwise.
	// Data under a known index never takes it, and nor does junk.
	mu         sync.Mutex
	closed     bool
	maxClients int
	logClients bool
	listeners  map[*transport.Listener]struct{}
	clients    map[*client]struct{}
	unanswered fair.Queue[*client]
	peers      peerTable
	sessions   map[control.SessionID]*client
	owners     map[uint32]*client // sessions, by the server's receiver index
	handshakes handshakeLog
	acks       []dueAck // empty while the lock is free
	catalogue  [32]byte
	published  map[[32]byte][]byte // by SHA-256
	stats      Stats
	random     *rand.Rand
	sweeper    *time.Timer // nil while there is no client
	warned     map[string]time.Time

	maxUnanswered int
	noDescriptors bool // the last socket found no descriptor

	dataShare, initiatorShare, retryShare pace
}

// New returns a relay that forwards to wireguard and nowhere else. That is
// usually [transport.UDP] of a loopback address. Its address must be an IP
// address, and it must dial at once. New does not check that: if a dial fails,
// the relay refuses the client and logs why.
func New(wireguard transport.Candidate, o Options) *Relay {
	r := &Relay{
		wireguard: wireguard,
		started:   time.Now(),
		log:       cmp.Or(o.Logger, slog.New(slog.DiscardHandler)),
		listeners: map[*transport.Listener]struct{}{},
		clients:   map[*client]struct{}{},
		sessions:  map[control.SessionID]*client{},
		owners:    map[uint32]*client{},
		peers:     newPeerTable(),
		random:    control.NewRandom(),
		warned:    map[string]time.Time{},
	}
	r.Update(o)
	return r
}

// Update replaces all options but the Logger, so one that is left out goes back
// to its default. It ends the sessions of secrets that are gone, and no others.
// Listeners keep their own secrets; see [transport.SecretUser].
func (r *Relay) Update(o Options) {
	r.keys.Store(newKeyring(o.ServerKey, o.ClientKeys))
	r.secrets.Replace(o.Secrets, control.RelayBox)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.maxClients = cmp.Or(max(o.MaxClients, 0), 16384)
	r.maxUnanswered = unansweredLimit(r.maxClients)
	r.logClients = o.LogClients
	for _, c := range r.sessions {
		if c.session.secret.Revoked() {
			r.drop(c)
		}
	}
}

// Serve relays l's clients until l breaks, or it or the relay is closed. It
// closes l, and returns what [transport.Listener.Serve] did. It fails at once if
// WireGuard's address is not an IP address.
func (r *Relay) Serve(l transport.Listener) error {
	defer l.Close()
	if _, err := netip.ParseAddrPort(r.wireguard.Address); err != nil {
		return fmt.Errorf("relay: WireGuard's address must be an IP address and a port: %w", err)
	}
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
	return l.Serve(func(f transport.Flow, first [][]byte) transport.Receiver { return r.accept(l, f, first) })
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
	r.pool.Close() // first, since it starts workers
	r.workers.Wait()
	return nil
}
