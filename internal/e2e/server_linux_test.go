package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/wgmux/wgmux/internal/testkit/netlab"
)

func TestRelayBehindAVPNOfItsOwn(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		host   string
		censor netlab.Censor
	}{
		"UDP over IPv4": {host: netlab.Server4},
		"TCP over IPv6": {host: netlab.Server6, censor: netlab.NoUDP},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			s.Censor(c.censor)
			// As under wg-quick's full tunnel, but what enters it is lost. Only the live interface has the mark.
			s.server.sh(`wg set wg0 fwmark 0x77; for f in -4 -6; do
				ip $f route add blackhole default table 7; ip $f rule add not fwmark 0x77 table 7; ip $f rule add table main suppress_prefixlength 0
			done`)
			s.client.write("/etc/wgmux/wg0.link", s.server.sh("wgmux init --host "+c.host+" /etc/wireguard/wg0.conf"))
			waitForLog(s.server.start("wgmux relay --config /etc/wgmux/wg0.conf"), "msg=listening")
			s.client.writeWireGuard(directly)
			s.carries(s.client.start("wgmux up wg0"))
		})
	}
}

func TestEveryListenerTakesTheMark(t *testing.T) {
	t.Parallel()
	r := newRig(t, netlab.Options{})
	r.secret = true
	flags := []string{"--forward", fmt.Sprint(":", netlab.WireGuardPort), "--fwmark", "0x77"}
	for scheme := range ports {
		if scheme != "wasm" { // which takes long to build, and lends the sockets of udp
			flags = append(flags, "--listen", r.url(scheme, ""))
		}
	}
	waitForLog(r.Server.Spawn(r.command("relay", "server", flags, r.keys())...), "msg=listening")
	marked := r.Server.Run("ss", "-Hlntue", "fwmark = 0x77")
	unmarked := r.Server.Run("ss", "-Hlntue", "fwmark = 0")
	for scheme, port := range ports {
		address := fmt.Sprint(":", port, " ")
		if scheme != "wasm" && (!strings.Contains(marked, address) || strings.Contains(unmarked, address)) {
			t.Errorf("a socket of %s has no mark:\n%s", scheme, unmarked)
		}
	}
}

func TestRelayWhereLoopbackIsMasqueraded(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.client.write("/etc/wgmux/wg0.link", s.server.sh("wgmux init --host "+netlab.Server4+" wg0"))
	relay := s.server.start("wgmux relay --config /etc/wgmux/wg0.conf")
	waitForLog(relay, "msg=listening")
	s.server.Nft("table inet nat { chain out { type nat hook postrouting priority srcnat; masquerade; }; }")
	waitForLog(relay, "masquerades loopback")
	s.client.writeWireGuard(directly)
	s.carries(s.client.start("wgmux up wg0"))
}

func TestCheckKnowsAnotherWireGuardAtForward(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.server.sh("wgmux init --host " + netlab.Server4 + " wg0")
	const check = "wgmux relay --config /etc/wgmux/wg0.conf --check"
	s.server.sh(check)
	s.fails(s.server.start(check+" --server-key "+s.client.PublicKey), "is wg0, whose key is not the server's")
}
