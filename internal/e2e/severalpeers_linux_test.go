package e2e

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/wgmux/wgmux/internal/daemon/admin"
	"github.com/wgmux/wgmux/internal/testkit/netlab"
)

const otherInside = "10.98.0.1"

// withOtherPeer gives the server a wg1 with another key, and the client's config
// a peer for it. Each end's lines go under that [Peer].
func (s *site) withOtherPeer(clientLines, serverLines string, edits ...string) {
	s.t.Helper()
	s.server.write("/etc/wireguard/wg1.conf", "[Interface]\nPrivateKey = "+s.Middle.PrivateKey+"\nAddress = "+otherInside+"/24\nListenPort = 51830\n"+
		"[Peer]\nPublicKey = "+s.client.PublicKey+"\nAllowedIPs = 10.98.0.2/32\n"+serverLines)
	s.server.sh("wg-quick up wg1")
	other := "Address = 10.98.0.2/24\nListenPort = 51000\n[Peer]\nPublicKey = " + s.Middle.PublicKey + "\nAllowedIPs = 10.98.0.0/24\n" + clientLines + "\n[Peer]"
	s.client.writeWireGuard(directly, append(edits, "[Peer]", other)...)
}

func (s *site) reaches(addr string) {
	s.t.Helper()
	if _, ok := s.client.FirstPing(addr, patience); !ok {
		s.t.Fatalf("no reply from %s\n%s", addr, s.client.network())
	}
}

func (s *site) report() (r admin.Report) {
	s.t.Helper()
	s.check(json.Unmarshal([]byte(s.client.sh("wgmux status --json")), &r))
	return r
}

// warns waits for a warning, in the output and in the status.
func (s *site) warns(up *netlab.Process, text string) {
	s.t.Helper()
	waitForLog(up, text)
	if warnings := s.report().Warnings; !strings.Contains(strings.Join(warnings, "\n"), text) {
		s.t.Errorf("the status warns of %q, and not of %q", warnings, text)
	}
}

func TestUpWithALinkForEachPeer(t *testing.T) {
	t.Parallel()
	s := newSite(t).withRelay(netlab.Server4)
	s.withOtherPeer("Endpoint = "+netlab.Server4+":51830", "")
	s.client.write("/etc/wgmux/a,b.link", s.server.sh("wgmux init --host "+netlab.Server6+" wg1"))
	waitForLog(s.server.start("wgmux relay --config /etc/wgmux/wg1.conf"), "msg=listening")
	s.fails(s.client.start("wgmux up --link-file /etc/wgmux/wg0.link --link-file /etc/wgmux/wg0.link wg0"), "for the same server")

	s.client.write("/etc/wgmux/wg0.conf", "[Up]\nKillSwitch = true\nLinkFile = /etc/wgmux/wg0.link\nLinkFile = /etc/wgmux/a,b.link\n")
	before := s.client.network()
	outside := s.Record()
	up := s.client.start("wgmux up wg0")
	s.carries(up)
	s.reaches(otherInside)
	r := s.report()
	if r.Peer != s.server.PublicKey || len(r.OtherPeers) != 1 || !strings.Contains(r.OtherPeers[0].Endpoint, netlab.Server6) {
		t.Errorf("status: %+v", r)
	}
	s.check(up.Stop())
	s.noBareWireGuard(outside)
	s.restored(before)
}

func TestUpWithAPeerThatHasNoLink(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ client, server string }{
		"by name": {client: "Endpoint = " + relayName + ":51830"},
		"calling": {server: "Endpoint = 192.0.2.2:51000\nPersistentKeepalive = 1"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			s.serveDNS(netlab.Server4) // before init takes that port
			s.withRelay(netlab.Server4)
			s.client.Sysctl("net/ipv4/conf/all/rp_filter", "2") // or a first call is dropped, as with wg-quick
			s.withOtherPeer(c.client, c.server, halves...)
			before := s.client.network()
			outside := s.Record()
			up := s.client.start("wgmux up --kill-switch --resolver " + netlab.Server4 + " wg0")
			s.carries(up)
			s.reaches(otherInside)
			s.warns(up, s.Middle.PublicKey+" has no link")
			s.check(up.Stop())
			s.none("bare packets to the disguised peer", keep(outside.Take(), func(p netlab.Packet) bool { return p.To.Port() == netlab.WireGuardPort }))
			s.restored(before)
		})
	}
}
