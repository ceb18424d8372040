package provision

import (
	"slices"
	"strings"
	"testing"
)

func TestFallbacksTakeOnlyFreePorts(t *testing.T) {
	hosts := []string{"192.0.2.1", "2001:db8::1", "192.0.2.3"}
	for name, c := range map[string]struct {
		options     Options
		taken       []string
		listen, via string
	}{
		"all free": {
			Options{Hosts: hosts[:1]}, nil, "veil://192.0.2.1:53 veil://:123 http://:80/p",
			"veil://192.0.2.1:53#veil-53 veil://192.0.2.1:123#veil-123 http://192.0.2.1:80/p#http",
		},
		"behind a NAT": {
			Options{Hosts: hosts[:1]}, []string{"udp192.0.2.1:53", "udp:123", "udp192.0.2.1:123", "tcp:80", "tcp192.0.2.1:80"}, "veil://:53",
			"veil://192.0.2.1:53#veil-53",
		},
		"a resolver on loopback, and a time server": {
			Options{Hosts: hosts}, []string{"udp:53", "udp:123", "udp192.0.2.1:123"}, "veil://192.0.2.1:53 http://:80/p",
			"veil://192.0.2.1:53#veil-53 http://192.0.2.1:80/p#http http://[2001:db8::1]:80/p#http-2",
		},
		"WireGuard has one, though it is down": {
			Options{Hosts: []string{"a.test"}, WireGuardPort: 53}, []string{"tcp:80"}, "veil://:123", "veil://a.test:123#veil-123",
		},
	} {
		r := &Relay{Options: c.options, plainPath: "/p"}
		r.fallbacks = pickFallbacks(c.options, func(network, address string) bool { return !slices.Contains(c.taken, network+address) })
		listen := strings.Join(r.fallbackListens(), " ")
		via := strings.Join(slices.Concat(r.fallbackVias("udp"), r.fallbackVias("tcp")), " ")
		if listen != c.listen || via != c.via {
			t.Errorf("%s: listens on %s, for %s", name, listen, via)
		}
	}
}
