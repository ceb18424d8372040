package transport

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/wgmux/wgmux/internal/carrier/udpio"
	"github.com/wgmux/wgmux/internal/wg/wire"
)

// A LocalSocketRunner puts a transport behind a local UDP port, to which a
// WireGuard outside the process points its peer's Endpoint.
//
// It follows WireGuard to a new source port, but only on evidence that no
// stray datagram has: data under the running session's index, or under that of
// a handshake which the new port has just completed.
type LocalSocketRunner struct {
	conn      *udpio.Conn
	transport ObfuscatedTransport

	// Read without the lock on the data path; replaced under it.
	wireguard atomic.Pointer[localPeer]

	mu         sync.Mutex
	challenger challenger
	// Ports that have sent data to a server which has answered none of them.
	unproven []udpio.Peer
}

// A challenger is another port that has begun a handshake.
type challenger struct {
	udpio.Peer
	initiation uint32   // its own index
	responses  []uint32 // theirs; WireGuard will accept one
}

const (
	maxResponses = 256 // more than a multiplexer passes on for one initiation
	maxUnproven  = 8
)

// A localPeer is a source of packets, and the index that its data has.
type localPeer struct {
	udpio.Peer
	index    uint32
	hasIndex bool
	answered bool // by the server, so it is no stray
}

// NewLocalSocketRunner listens on a "host:port" address. An empty host means
// 127.0.0.1, and an empty address any port there. The runner takes t over,
// unless it fails.
func NewLocalSocketRunner(address string, t ObfuscatedTransport) (*LocalSocketRunner, error) {
	host, port, err := net.SplitHostPort(cmp.Or(address, ":0"))
	if err != nil {
		return nil, fmt.Errorf("local socket: %w", err)
	}
	conn, err := udpio.Listen(net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port))
	if err != nil {
		return nil, err
	}
	r := &LocalSocketRunner{conn: conn, transport: t}
	r.wireguard.Store(new(localPeer))
	return r, nil
}

// Addr returns the address to give WireGuard.
func (r *LocalSocketRunner) Addr() netip.AddrPort { return r.conn.LocalAddr() }

// Run forwards until Close, and then returns nil; or until the transport
// breaks, and then closes the runner and returns the cause.
func (r *LocalSocketRunner) Run() error {
	down := make(chan error, 1)
	go func() {
		down <- r.transport.Receive(r.toWireGuard)
		r.conn.Close()
	}()
	var broken error
	up := func(from udpio.Peer, packets [][]byte) {
		packets = r.fromWireGuard(from, packets)
		if len(packets) == 0 || broken != nil {
			return
		}
		broken = r.transport.Send(packets)
		if broken != nil {
			r.conn.Close()
		}
	}
	err := r.conn.Receive(up)
	for udpio.Rejected(err) { // Windows reports these on unconnected sockets too
		err = r.conn.Receive(up)
	}
	r.Close()
	for _, err := range []error{<-down, broken, err} {
		if err != nil && !errors.Is(err, net.ErrClosed) {
			return err
		}
	}
	return nil
}

// Close closes the socket and the transport.
func (r *LocalSocketRunner) Close() error {
	r.conn.Close()
	return r.transport.Close()
}

// fromWireGuard returns the packets that are to be sent.
func (r *LocalSocketRunner) fromWireGuard(from udpio.Peer, packets [][]byte) [][]byte {
	if w := r.wireguard.Load(); w.Peer == from && w.hasIndex && wire.AllData(packets, w.index) {
		return packets
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	kept := packets[:0]
	for _, p := range packets {
		if r.admit(from, p) {
			kept = append(kept, p)
		}
	}
	return kept
}

func (r *LocalSocketRunner) admit(from udpio.Peer, p []byte) bool {
	w := *r.wireguard.Load()
	c := r.challenger
	switch wire.Classify(p) {
	case wire.Initiation:
		if from != w.Peer || !w.answered {
			r.challenger = challenger{Peer: from, initiation: wire.Sender(p)}
		}
		return true
	case wire.Response, wire.Cookie:
		return from == w.Peer || slices.Contains(r.unproven, from)
	case wire.Data:
		index := wire.Receiver(p)
		switch {
		case from == c.Peer && slices.Contains(c.responses, index):
			w.answered = true
			r.challenger = challenger{}
			r.unproven = nil
		case from != w.Peer && w.answered && index != w.index:
			return false
		case !w.answered && !slices.Contains(r.unproven, from):
			r.unproven = append(r.unproven[max(0, len(r.unproven)+1-maxUnproven):], from)
		}
		r.wireguard.Store(&localPeer{Peer: from, index: index, hasIndex: true, answered: w.answered})
		return true
	}
	return false
}

func (r *LocalSocketRunner) toWireGuard(packets [][]byte) {
	w := r.wireguard.Load()
	for _, p := range packets {
		if !w.answered || wire.Classify(p) != wire.Data {
			r.route(packets)
			return
		}
	}
	_, _ = r.conn.Send(w.Peer, packets) // WireGuard may be restarting
}

// route sends each packet to the port that it concerns.
func (r *LocalSocketRunner) route(packets [][]byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i, p := range packets {
		w := *r.wireguard.Load()
		c := &r.challenger
		to := cmp.Or(w.Peer, c.Peer)
		kind := wire.Classify(p)
		isAnswer := kind == wire.Response || kind == wire.Cookie
		switch {
		case isAnswer && c.Addr.IsValid() && wire.Receiver(p) == c.initiation:
			to = c.Peer
			if kind == wire.Response && len(c.responses) < maxResponses {
				c.responses = append(c.responses, wire.Sender(p))
			}
		case len(r.unproven) > 1:
			// One of them is WireGuard, and its next handshake will show which.
			for _, peer := range r.unproven {
				_, _ = r.conn.Send(peer, packets[i:i+1])
			}
			continue
		case kind == wire.Data && w.hasIndex && !w.answered:
			w.answered = true
			r.unproven = nil
			r.wireguard.Store(&w)
		}
		if to.Addr.IsValid() {
			_, _ = r.conn.Send(to, packets[i:i+1])
		}
	}
}
