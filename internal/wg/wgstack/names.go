package wgstack

import (
	"context"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/dns/dnsmessage"
)

const (
	maxNames   = 1024
	maxNameAge = 5 * time.Minute
)

// Resolve returns the addresses of a host that the tunnel leads to, and at least
// one. Only the config's servers are asked, and no file of the system is read.
// IPv6 is the second choice, since many a config has it only against leaks.
func (s *Stack) Resolve(ctx context.Context, host string) ([]netip.Addr, error) {
	if addr, err := netip.ParseAddr(host); err == nil {
		if !s.config.Reaches(addr.Unmap()) {
			return nil, ErrOutside
		}
		return []netip.Addr{addr.Unmap()}, nil
	}
	if len(s.config.DNS) == 0 {
		return nil, ErrNoDNS
	}
	host = strings.ToLower(strings.TrimSuffix(host, ".")) + "."
	if addrs := s.names.get(host); addrs != nil {
		return addrs, nil
	}
	failure := ErrNoName
	for _, kind := range []dnsmessage.Type{dnsmessage.TypeA, dnsmessage.TypeAAAA} {
		found, err := s.lookUp(ctx, host, kind)
		if err != nil {
			return nil, err
		}
		if len(found.addrs) > 0 {
			failure = ErrOutside
		}
		addrs := slices.DeleteFunc(found.addrs, func(a netip.Addr) bool { return !s.config.Reaches(a) })
		if len(addrs) > 0 {
			s.names.put(host, addrs, found.life)
			return addrs, nil
		}
	}
	return nil, failure
}

// A nameCache saves a browser a round trip for each connection.
type nameCache struct {
	mu      sync.Mutex
	entries map[string]cachedName
}

type cachedName struct {
	addrs   []netip.Addr
	expires time.Time
}

func (c *nameCache) get(name string) []netip.Addr {
	c.mu.Lock()
	defer c.mu.Unlock()
	if entry := c.entries[name]; time.Now().Before(entry.expires) {
		return entry.addrs
	}
	return nil
}

func (c *nameCache) put(name string, addrs []netip.Addr, life time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries == nil || len(c.entries) >= maxNames {
		c.entries = map[string]cachedName{}
	}
	c.entries[name] = cachedName{addrs: addrs, expires: time.Now().Add(life)}
}
