package offers

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/wgmux/wgmux/internal/config"
	"github.com/wgmux/wgmux/transport"
)

// reserve is the overhead that a client's MTU leaves room for.
const reserve = 64

// hosts are where offers may lead. They are compared as text and never looked
// up: a name that points at the relay today can point anywhere tomorrow, and
// the look-up itself would tell the name's owner of this client.
type hosts struct {
	dial  []host   // the relay's own first
	names []string // for TLS and HTTP only
}

type host struct{ name, device string }

func newHosts(own []transport.Candidate, via, allowed []string) (hosts, error) {
	var h hosts
	for i, c := range own {
		if name, _, _ := net.SplitHostPort(c.Address); !c.NoControl { // else it is a third party's
			h.dial = append(h.dial, host{name, c.Device})
			h.names = append(h.names, config.ServerNames(via[i])...)
		}
	}
	for _, s := range allowed {
		name, _, err := config.SplitAddress(net.JoinHostPort(strings.Trim(s, "[]"), "1"), "")
		_, notIP := netip.ParseAddr(name)
		hasPort := notIP != nil && strings.Contains(name, ":")
		if err != nil || name == "" || hasPort {
			return hosts{}, errors.New("give an IP address or a DNS name, with no port or wildcard")
		}
		allow := host{name: name}
		if len(h.dial) > 0 {
			allow.device = h.dial[0].device
		}
		h.dial = append(h.dial, allow)
	}
	return h, nil
}

// admit returns the host to dial for u, as the user has spelt and pinned it.
func (h hosts) admit(u config.Offer) (host, error) {
	find := func(name string) int {
		return slices.IndexFunc(h.dial, func(own host) bool { return name == "" || sameHost(own.name, name) })
	}
	i := find(u.Host)
	if i < 0 {
		return host{}, fmt.Errorf("the host %s is not the relay's; --offer-host allows it", u.Host)
	}
	// Behind a shared front these choose the server, and a censor reads them.
	for _, name := range u.ServerNames {
		if find(name) < 0 && !slices.ContainsFunc(h.names, func(own string) bool { return sameHost(own, name) }) {
			return host{}, errors.New("its sni= or host= is not the relay's; --offer-host allows that name")
		}
	}
	return h.dial[i], nil
}

func sameHost(a, b string) bool {
	x, errX := netip.ParseAddr(a)
	y, errY := netip.ParseAddr(b)
	if errX == nil && errY == nil {
		return x.Unmap() == y.Unmap()
	}
	// Not EqualFold, to which the Kelvin sign is a k.
	fold := func(s string) string {
		return strings.Map(func(r rune) rune {
			if 'A' <= r && r <= 'Z' {
				r += 'a' - 'A'
			}
			return r
		}, strings.TrimSuffix(s, "."))
	}
	return fold(a) == fold(b)
}

// mtu suits the client's own candidates, and any offer within the reserve.
func (h hosts) mtu(own []transport.Candidate, pathMTU int) int {
	mtu := pathMTU
	for _, c := range own {
		c.Overhead = max(c.Overhead, reserve)
		mtu = min(mtu, c.MTU(pathMTU))
	}
	for _, to := range h.dial {
		mtu = min(mtu, transport.Candidate{Address: net.JoinHostPort(to.name, "1"), Overhead: reserve}.MTU(pathMTU))
	}
	return mtu
}
