package e2e

import (
	"strings"
	"testing"

	"github.com/wgmux/wgmux/internal/testkit/netlab"
)

func TestUpWithWhatAHookSets(t *testing.T) {
	t.Parallel()
	const setKey = "PostUp = wg set %i private-key /etc/key"
	for _, name := range []string{"the key, and then traffic", "another key", "the peer", "the mark"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t).withRelay(netlab.Server4)
			s.client.write("/etc/key", s.client.PrivateKey)
			key := "PrivateKey = " + s.client.PrivateKey
			switch name {
			case "the key, and then traffic":
				s.client.writeWireGuard(directly, key, setKey+"\nPostUp = ping -c1 -w60 "+netlab.ServerInside4)
			case "another key":
				s.client.writeWireGuard(directly, key, "PrivateKey = "+s.Middle.PrivateKey+"\n"+setKey)
			case "the peer":
				s.client.writeWireGuard(directly)
				head, peer, _ := strings.Cut(s.client.read(wg0), "[Peer]")
				s.client.write("/etc/peer", "[Peer]"+peer)
				s.client.write(wg0, head+"PostUp = wg addconf %i /etc/peer")
			case "the mark":
				s.client.Nft("table inet own { chain out { type filter hook output priority 0; oifname up* ip protocol { udp, tcp } meta mark != 1234 drop; }; }")
				s.client.writeWireGuard(directly, with("PostUp = wg set %i fwmark 1234")...)
			}
			outside := s.Record()
			up := s.client.start("wgmux up wg0")
			s.carries(up)
			s.check(up.Stop())
			s.noBareWireGuard(outside)
		})
	}
}

func TestUpNamesAFirewallOfTheHost(t *testing.T) {
	t.Parallel()
	for name, rule := range map[string]string{
		"refuses wgmux's packets":    "output priority 0; oifname up0 ip daddr " + netlab.Server4 + " drop",
		"may be why nothing answers": "input priority 0; iifname up0 ip saddr " + netlab.Server4 + " drop",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t).withRelay(netlab.Server4)
			s.client.write("/etc/own.nft", "table inet own { chain c { type filter hook "+rule+"; }; }\n")
			s.client.writeWireGuard(directly, with("PreUp = nft -f /etc/own.nft")...)
			up := s.client.start("wgmux up wg0")
			s.warns(up, name)
			s.client.Nft("delete table inet own")
			s.carries(up)
			up.WaitFor("the warning to go", func() bool { return len(s.report().Warnings) == 0 })
		})
	}
}

func TestUpPicksAMarkThatNobodyTests(t *testing.T) {
	t.Parallel()
	s := newSite(t).withRelay(netlab.Server4)
	s.client.Nft("table inet others { chain out { type filter hook output priority 0; meta mark & 0x8000 == 0x8000 drop; meta mark & 0x40 != 0 drop; }; }")
	s.client.IP("rule add fwmark 0x1/0x1 prohibit")
	for _, full := range []bool{false, true} {
		config := directly
		config.Full = full
		s.client.writeWireGuard(config)
		up := s.client.start("wgmux up wg0")
		s.carries(up)
		s.check(up.Stop())
	}
}

// withOuterVPN gives the client a config "outer", of a full tunnel to the middle host.
func (s *site) withOuterVPN() {
	s.t.Helper()
	middle := newMachine(s.client.t, s.Middle)
	middle.write("/etc/wireguard/outer.conf", "[Interface]\nPrivateKey = "+s.Middle.PrivateKey+"\nAddress = 10.64.0.1/24\nListenPort = 51900\n"+
		"[Peer]\nPublicKey = "+s.client.PublicKey+"\nAllowedIPs = 10.64.0.2/32")
	middle.sh("wg-quick up outer")
	s.client.write("/etc/wireguard/outer.conf", "[Interface]\nPrivateKey = "+s.client.PrivateKey+"\nAddress = 10.64.0.2/32\n"+
		"[Peer]\nPublicKey = "+s.Middle.PublicKey+"\nAllowedIPs = 0.0.0.0/0\nEndpoint = 192.0.2.1:51900")
}

func TestUpInsideAnotherVPN(t *testing.T) {
	t.Parallel()
	for name, allowed := range map[string]string{"a subnet": "10.99.0.0/24", "the relay's subnet too": "10.99.0.0/24, 198.51.100.0/24"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t).withRelay(netlab.Server4)
			s.withOuterVPN()
			s.client.writeWireGuard(directly, halves[0], allowed+", fd99::/64")
			up := s.client.start("wgmux up wg0")
			s.carries(up)
			s.client.sh("wg-quick up outer")
			up.WaitFor("a path inside it", func() bool { return s.report().Commits > 1 })
			outside := s.Record()
			s.carries(up)
			s.none("packets beside the outer VPN", keep(outside.Take(), func(p netlab.Packet) bool {
				return p.To.Addr().String() == netlab.Server4 && len(p.Payload) > 100 // and not the end of the old path
			}))
		})
	}
}

// wg-quick would take the other tunnel's rule for the local network along.
func TestDownLeavesTheRulesOfAnotherTunnel(t *testing.T) {
	t.Parallel()
	s := newSite(t).withRelay(netlab.Server4)
	s.withOuterVPN()
	s.client.sh("wg-quick up outer")
	s.client.writeWireGuard(directly, with("PreDown = false")...)
	before := s.client.network()
	up := s.client.start("wgmux up wg0")
	s.carries(up)
	s.check(up.Stop())
	s.restored(before)

	s.client.writeWireGuard(directly, with("PostUp = false")...)
	s.fails(s.client.start("wgmux up wg0"), "PostUp hook 1")
	s.restored(before)
}
