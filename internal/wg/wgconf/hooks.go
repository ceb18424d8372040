package wgconf

import (
	"net/netip"
	"regexp"
	"slices"
	"strings"
)

// A Hook is a shell command that wg-quick runs. It may hold a password.
type Hook struct{ Key, Command string }

// IsUp reports whether the hook is a PreUp or a PostUp.
func (h Hook) IsUp() bool { return strings.HasSuffix(h.Key, "Up") }

// Commands returns the hooks, in the file's order.
func (f *File) Commands() (hooks []Hook) {
	for _, e := range f.source.Entries("Interface") {
		if key := spelling(e.Key, hookKeys); key != "" && e.Value != "" {
			hooks = append(hooks, Hook{key, e.Raw})
		}
	}
	return hooks
}

// What a hook does can only be guessed from its text. These find the usual forms.
var (
	setsMark     = regexp.MustCompile(`\bwg\s+set\s[^;&|]*\bfwmark\s+(\w+)`)
	setsPort     = regexp.MustCompile(`\bwg\s+set\s[^;&|]*\blisten-port\s+(\d+)`)
	setsDNS      = regexp.MustCompile(`(?:\bnameserver|\bresolvectl\s+dns|--set-dns|\bipv[46]\.dns)\b([^;&|]*)`)
	setsFirewall = regexp.MustCompile(`\b(ip6?tables|nft|ufw|firewall-cmd)\b`)
	addressLike  = regexp.MustCompile(`[[:xdigit:]]*[.:][[:xdigit:].:]+`)
)

// inUpHooks returns the first group of each match.
func (f *File) inUpHooks(pattern *regexp.Regexp) (found []string) {
	for _, hook := range f.Commands() {
		if !hook.IsUp() {
			continue
		}
		for _, match := range pattern.FindAllStringSubmatch(hook.Command, -1) {
			found = append(found, match[1])
		}
	}
	return found
}

// FinalMark returns the FwMark, or the one that a hook gives to "wg set".
func (f *File) FinalMark() uint32 {
	for _, text := range slices.Backward(f.inUpHooks(setsMark)) {
		if mark, err := ParseMark(text); err == nil {
			return mark
		}
	}
	return f.FwMark
}

// FinalPort does the same for the ListenPort.
func (f *File) FinalPort() uint16 {
	for _, text := range slices.Backward(f.inUpHooks(setsPort)) {
		if port, err := parsePort(text); err == nil {
			return port
		}
	}
	return f.ListenPort
}

// SetsFirewall reports whether a hook seems to add firewall rules.
func (f *File) SetsFirewall() bool { return len(f.inUpHooks(setsFirewall)) > 0 }

// Resolvers returns the DNS servers of "DNS =", and those that a hook seems to set.
func (f *File) Resolvers() []netip.Addr {
	inHooks := addressLike.FindAllString(strings.Join(f.inUpHooks(setsDNS), " "), -1)
	return addressesIn(slices.Concat(f.DNS, inHooks))
}

// Resolvers returns the DNS servers of "DNS =".
func (c *Config) Resolvers() []netip.Addr { return addressesIn(c.DNS) }

// SearchDomains returns the rest of "DNS =".
func (f *File) SearchDomains() (domains []string) {
	for _, e := range f.source.Entries("Interface") {
		if strings.EqualFold(e.Key, "DNS") {
			domains = append(domains, items(e.Value)...)
		}
	}
	return slices.DeleteFunc(domains, func(item string) bool { return slices.Contains(f.DNS, item) })
}

func addressesIn(texts []string) (servers []netip.Addr) {
	for _, text := range texts {
		if addr, err := netip.ParseAddr(text); err == nil {
			servers = append(servers, addr.Unmap())
		}
	}
	return servers
}

// Routed returns the prefixes for which wg-quick makes routes.
func (c *Config) Routed() []netip.Prefix {
	if c.Table == "off" {
		return nil
	}
	return c.AllowedIPs()
}

// AllowedIPs returns those of all peers.
func (c *Config) AllowedIPs() (prefixes []netip.Prefix) {
	for _, p := range c.Peers {
		prefixes = append(prefixes, p.AllowedIPs...)
	}
	return prefixes
}

// RoutesByMark reports whether wg-quick makes rules, and a table with the mark's number.
func (c *Config) RoutesByMark() bool {
	automatic := c.Table == "" || c.Table == "auto"
	return automatic && slices.ContainsFunc(c.AllowedIPs(), func(p netip.Prefix) bool { return p.Bits() == 0 })
}
