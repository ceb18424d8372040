// Package inside follows data through a tunnel whose handshakes pass: to the
// server, past it, to DNS, and at full size.
//
// It has no third party's address. What lies past the server shows itself by the
// errors of routers, and by the DNS servers that the user has anyway.
package inside

import (
	"context"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/wgmux/wgmux/internal/daemon/doctor/result"
)

// A Tunnel is what is known of one, and of one of its peers.
type Tunnel struct {
	Addresses  []netip.Prefix // this end's
	AllowedIPs []netip.Prefix // the peer's
	Relay      netip.Addr     // may be the zero value
	DNS        []netip.Addr   // the servers to ask
	OwnDNS     bool           // the config names them, and not the network
	MTU        int
	RoundTrip  time.Duration
}

// A Check is the result of one step. Fields may be added, but never renamed or removed.
type Check struct {
	Name   string        `json:"name"`
	Peer   string        `json:"peer,omitempty"` // if there are several
	Result result.Result `json:"result"`
	Detail string        `json:"detail"`
	Causes []Cause       `json:"causes,omitempty"`
}

// A Cause is one thing that would explain a result.
type Cause struct {
	Cause string `json:"cause"`
	Next  string `json:"next"`
}

// Untested says why there is no other check.
func Untested(why error) []Check {
	return []Check{{Name: "server", Result: result.Unknown, Detail: "no data was sent: " + why.Error()}}
}

// AnyFailed reports whether a check has.
func AnyFailed(checks []Check) bool {
	return slices.ContainsFunc(checks, func(c Check) bool { return c.Result == result.Failed })
}

// A network is a way into the tunnel, for one family.
type network interface {
	ping(to netip.Addr, hops int, request []byte) error
	// receive returns the next ICMP message.
	receive(deadline time.Time) (from netip.Addr, message []byte, err error)
	// ask sends a datagram to a DNS server, and returns the reply.
	ask(server netip.Addr, query []byte, deadline time.Time) ([]byte, error)
	// routes reports whether an ordinary program's packets to addr enter the tunnel.
	routes(addr netip.Addr) bool
}

// An exam is what has been learnt so far.
type exam struct {
	Tunnel
	network
	own      netip.Prefix
	sequence uint16

	echoes   netip.Addr // answers pings through the tunnel
	firstHop netip.Addr // the server, as it signs its errors
	// names is put off, since queries that fail use up routers' budget for errors.
	names func() lookup
}

// own returns the address to test from. One family is enough: many a config has
// ::/0 only so that IPv6 does not leak.
func (t Tunnel) own() (own netip.Prefix) {
	for _, p := range t.Addresses {
		usable := p.Addr().IsGlobalUnicast() && slices.ContainsFunc(t.AllowedIPs, func(a netip.Prefix) bool { return a.Addr().Is4() == p.Addr().Is4() })
		if usable && t.rank(p) > t.rank(own) {
			own = p
		}
	}
	return own
}

func (t Tunnel) rank(own netip.Prefix) (rank int) {
	if !own.IsValid() {
		return -1
	}
	if slices.ContainsFunc(t.AllowedIPs, own.Overlaps) {
		rank += 2
	}
	if own.Addr().Is4() {
		rank++
	}
	return rank
}

func (t Tunnel) allows(addr netip.Addr) bool {
	return slices.ContainsFunc(t.AllowedIPs, func(p netip.Prefix) bool { return p.Contains(addr) })
}

func (t Tunnel) examine(ctx context.Context, n network) []Check {
	e := &exam{Tunnel: t, network: n, own: t.own()}
	e.names = sync.OnceValue(func() lookup { return e.lookUp(ctx) })
	server := e.checkServer(ctx)
	checks := []Check{server}
	if server.Result != result.Passed {
		return checks
	}
	if far, ok := e.far(); ok {
		checks = append(checks, e.checkBeyond(ctx, far))
	}
	if len(e.DNS) > 0 {
		checks = append(checks, e.checkDNS())
	}
	return append(checks, e.checkMTU(ctx))
}
