package config

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/wgmux/wgmux/internal/host/resolve"
	"github.com/wgmux/wgmux/transport"
)

// disguised has the schemes that a relay may add to a client's candidates. The
// others show the network WireGuard or a path, or run a module.
var disguised = []string{"veil", "awg", "lwo1", "lwo2", "ss", "wss", "https", "quic"}

// Pushed returns the candidate for a URL of a link that a relay has sent, and
// no user has seen. It can lead only to public addresses.
func (e *Env) Pushed(raw string) (transport.Candidate, error) {
	l, err := parseURL(raw)
	if err != nil {
		return transport.Candidate{}, err
	}
	c, err := e.pushed(l)
	if err != nil {
		return c, fmt.Errorf("%v: %w", l, err)
	}
	c.PublicOnly = true
	return c, nil
}

func (e *Env) pushed(l *location) (transport.Candidate, error) {
	if !slices.Contains(disguised, l.scheme) {
		return transport.Candidate{}, errors.New("that scheme is too plain to be added unasked; only a link can bring it")
	}
	if addr, err := netip.ParseAddr(l.host); err == nil && !resolve.IsPublic(addr) {
		return transport.Candidate{}, errors.New("that address is not public; only a link can bring it")
	}
	return e.candidate(l)
}
