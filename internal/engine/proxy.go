package engine

import (
	"log/slog"
	"net"
	"slices"
	"strings"

	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/internal/carrier/proxy"
	"github.com/wgmux/wgmux/internal/config/usage"
	"github.com/wgmux/wgmux/transport"
)

// An Upstream is a proxy, and which candidates use it. The zero value is none.
type Upstream struct {
	Proxy *proxy.Proxy
	// Fallback, if nil, sends every candidate through the proxy, and leaves out
	// those that need UDP. Otherwise all go directly, and those for whose
	// "host:port" it is true are tried through the proxy as well.
	Fallback func(address string) bool
}

// route returns what is to be dialled in place of candidates.
func (u Upstream) route(candidates []transport.Candidate) (all []transport.Candidate) {
	if u.Proxy == nil || u.Fallback != nil {
		all = slices.Clone(candidates)
	}
	for _, c := range candidates {
		if !u.carries(c) {
			continue
		}
		carried := u.Proxy.Carry(c)
		if u.Fallback != nil {
			carried.Name += "@proxy"
			carried.Priority++ // so that a bond takes it only in need
		}
		all = append(all, carried)
	}
	return all
}

func (u Upstream) carries(c transport.Candidate) bool {
	if u.Proxy == nil || c.Protocol != firewall.TCP {
		return false
	}
	return u.Fallback == nil || u.Fallback(c.Address)
}

// check says how the user's own candidates will use the proxy, and fails if none is left.
func (u Upstream) check(own []transport.Candidate, log *slog.Logger) error {
	used := slices.ContainsFunc(own, u.carries)
	switch {
	case u.Proxy == nil, !used && u.Fallback != nil:
		return nil
	case !used:
		return usage.Bad("proxy", "a proxy carries only TCP, and every candidate needs UDP; add one with wss://, ws:// or tcp://")
	case u.Fallback != nil:
		log.Info("trying the proxy as well as direct paths; --proxy would use it alone", "proxy", u.Proxy.String())
	default:
		log.Info("using only the proxy, so no candidate that needs UDP", "proxy", u.Proxy.String())
	}
	host, _, _ := net.SplitHostPort(u.Proxy.Address())
	if !strings.ContainsAny(host, ".:") && host != "localhost" {
		log.Warn("search domains are not applied; unless the hosts file has the proxy, give its full name", "name", host)
	}
	return nil
}
