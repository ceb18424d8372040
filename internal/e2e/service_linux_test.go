package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/wgmux/wgmux/internal/testkit/netlab"
	"github.com/wgmux/wgmux/transport"
)

func TestPeerAddedToALiveInterface(t *testing.T) {
	t.Parallel()
	r := newRig(t, netlab.Options{})
	peer := func(args ...string) { r.Server.Run(append([]string{"wg", "set", r.Server.Tunnel, "peer"}, args...)...) }
	peer(r.Client.PublicKey, "remove")
	peer(transport.Key{9}.String())
	// Without a secret, lwo1 cannot answer a client whose key it lacks.
	relay := r.Server.Spawn(r.command("relay", "server", wireguard(r.Server.Tunnel), []string{"--listen", r.url("lwo1", "")})...)
	waitForLog(relay, "msg=listening")
	peer(r.Client.PublicKey, "allowed-ips", "10.99.0.0/24,fd99::/64")
	waitForLog(relay, "peers=2")
	r.client("proxy", r.via(netlab.Server4, "lwo1"))
	r.ping("as a new peer")
}

func TestPlainWireGuardBesideTheRelay(t *testing.T) {
	t.Parallel()
	r := newRig(t, netlab.Options{})
	r.secret = true
	relay := r.relay("veil")
	r.client("proxy", r.via(netlab.Server4, "veil"))
	r.ping("through the relay")
	r.Client.Run("wg", "set", r.Client.Tunnel, "peer", r.Server.PublicKey, "endpoint", fmt.Sprint(netlab.Server4, ":", netlab.WireGuardPort))
	r.Censor(netlab.BlockPort(ports["veil"]))
	r.Client.Run("wg", "set", r.Client.Tunnel, "listen-port", "5000") // out of the proxy's reach
	r.ping("beside the relay")
	relay.Kill()
	r.ping("without the relay")
}

// The middle host is the balancer. Both relays are in front of one WireGuard.
func TestTwoRelaysBehindABalancer(t *testing.T) {
	t.Parallel()
	const front = "203.0.113.1"
	backends := []string{"198.51.100.11", "198.51.100.12"}
	for name, c := range map[string]struct {
		choose      string
		schemes     []string
		healthCheck bool
	}{
		"by address":           {"jhash ip saddr mod 2", []string{"veil", "wss"}, true},
		"by address over quic": {"jhash ip saddr mod 2", []string{"quic"}, true},
		"by flow":              {"numgen inc mod 2", []string{"veil", "wss"}, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, netlab.Options{})
			r.secret = true
			r.Shape(0, 20)
			balance := func(first, second string) {
				r.Middle.Nft(fmt.Sprintf(`flush ruleset
					table ip balancer {
						chain prerouting {
							type nat hook prerouting priority dstnat
							ip daddr %s dnat to %s map { 0 : %s, 1 : %s }
						}
					}`, front, c.choose, first, second))
			}
			balance(backends[0], backends[1])
			var relays []*netlab.Process
			for _, host := range backends {
				r.Server.IP("addr add %s/24 dev wan", host)
				relays = append(relays, r.relayAt(host, host, c.schemes...))
			}
			r.client("proxy", r.via(front, c.schemes...))
			r.connected()
			echo := r.echo()
			r.check(echo.Exchange(256 << 10))
			serves := func(i int) bool {
				s := parseRelayStatus(t, []byte(r.Server.Run(r.wgmux, "status", "--json", "--control", r.path(backends[i]+".sock"))))
				return s.Clients > s.Unanswered
			}
			victim := 0
			survivor := 1
			if !serves(victim) {
				victim = 1
				survivor = 0
			}

			done := make(chan error, 1)
			go func() { done <- echo.Exchange(3 << 20) }()
			silence := r.Client.LongestSilence(netlab.ServerInside4, 0, func() {
				time.Sleep(200 * time.Millisecond)
				relays[victim].Kill()
				if c.healthCheck {
					balance(backends[survivor], backends[survivor])
				}
				r.check(<-done)
			})
			t.Logf("the longest silence was %v", silence.Round(10*time.Millisecond))
			r.ping("after the kill")
			if !serves(survivor) {
				t.Error("the other relay has no client")
			}
		})
	}
}
