package e2e

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"

	"github.com/wgmux/wgmux/internal/testkit/netlab"
)

const wg0 = "/etc/wireguard/wg0.conf"

// directly is a client's config from before wgmux.
var directly = netlab.TunnelOptions{Endpoint: fmt.Sprint(netlab.Server4, ":", netlab.WireGuardPort), Full: true, MTU: -1}

// A site is two machines, of which the server has wg0 up.
type site struct {
	*rig
	client, server *machine
}

func newSite(t *testing.T) *site {
	t.Helper()
	lab := netlab.New(t, netlab.Options{Uplinks: 2})
	s := &site{&rig{Lab: lab, t: t}, newMachine(t, lab.Client), newMachine(t, lab.Server)}
	s.client.Sysctl("net/ipv4/conf/all/rp_filter", "1")
	s.server.writeWireGuard(netlab.TunnelOptions{})
	s.server.sh("wg-quick up wg0")
	return s
}

// withRelay starts one, and stores its link on the client.
func (s *site) withRelay(host string) *site {
	s.t.Helper()
	s.client.write("/etc/wgmux/wg0.link", s.server.sh("wgmux init --host "+host+" wg0"))
	waitForLog(s.server.start("wgmux relay --config /etc/wgmux/wg0.conf"), "msg=listening")
	return s
}

// carries waits for replies through the tunnel, and for up to tell of them.
func (s *site) carries(up *netlab.Process) {
	s.t.Helper()
	waitForLog(up, "wg0 is up")
	for _, addr := range []string{netlab.ServerInside4, netlab.ServerInside6} {
		if _, ok := s.client.FirstPing(addr, patience); !ok {
			s.t.Fatalf("no reply from %s\n%s", addr, s.client.network())
		}
	}
	waitForLog(up, "Traffic has crossed")
}

func (s *site) restored(before string) {
	s.t.Helper()
	if after := s.client.network(); after != before {
		s.t.Errorf("the network was\n%s\nand is now\n%s", before, after)
	}
	if left := s.client.sh("find /run /etc/wireguard -mindepth 2 -name '*.conf*' -o -mindepth 2 -name '*.log'"); left != "" {
		s.t.Errorf("the private key is still in %s", left)
	}
}

func (s *site) noBareWireGuard(outside *netlab.Recorder) {
	s.t.Helper()
	packets := outside.Take()
	if len(netlab.Leaks(packets)) == 0 {
		s.t.Error("nothing was recorded")
	}
	s.none("bare WireGuard", keep(packets, func(p netlab.Packet) bool {
		const udp = 17
		return p.To.Port() == netlab.WireGuardPort || (p.Protocol == udp && len(p.Payload) >= 4 && binary.LittleEndian.Uint32(p.Payload)-1 < 4)
	}))
}

// fails wants a process to end with an error that has this text.
func (s *site) fails(p *netlab.Process, text string) {
	s.t.Helper()
	if err := p.Wait(); err == nil || !strings.Contains(p.Log(), text) {
		s.t.Errorf("got %v, want a failure that says %q", err, text)
	}
}

// with adds lines to [Interface], as an edit for [machine.writeWireGuard].
func with(lines ...string) []string {
	return []string{"[Peer]", strings.Join(lines, "\n") + "\n[Peer]"}
}
