package e2e

import (
	"encoding/json"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/wgmux/wgmux/internal/daemon/doctor"
	"github.com/wgmux/wgmux/internal/testkit/netlab"
)

// poorLink is slow enough for a busy machine to fill.
var poorLink = netlab.Conditions{Delay: 20 * time.Millisecond, Kbit: 3000, Loss: 0.005}

// upOver runs "wgmux up" as it comes, over such a link.
func upOver(t *testing.T, link netlab.Conditions, censors ...netlab.Censor) (*site, *netlab.Line, *netlab.Process) {
	s := newSite(t)
	line := s.Line(0)
	line.Set(netlab.Traffic{}, link)
	s.client.IP("link set up1 down")
	s.Censor(censors...)
	s.withRelay(netlab.Server4)
	s.client.writeWireGuard(directly)
	up := s.client.start("wgmux up wg0")
	s.carries(up)
	return s, line, up
}

func (s *site) portInUse() int {
	endpoint, _, _ := strings.Cut(s.report().Endpoint, "/")
	return int(netip.MustParseAddrPort(endpoint).Port())
}

func TestFullSizePacketsCrossASmallMTU(t *testing.T) {
	t.Parallel()
	for name, censors := range map[string][]netlab.Censor{"over UDP": nil, "with UDP off": {netlab.NoUDP}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			narrow := poorLink
			narrow.MTU = 1380
			s, _, up := upOver(t, narrow, censors...)
			// The server's WireGuard keeps its MTU of 1420, and these may not be fragmented.
			s.server.sh("ping -n -c 3 -i 0.2 -w 60 -M do -s 1392 " + netlab.ClientInside4)
			if censors == nil {
				up.WaitFor("a smaller MTU", func() bool { return strings.Contains(s.client.IP("link show wg0"), " mtu 1312 ") })
			}
			s.client.sh("ping -n -c 3 -i 0.2 -w 60 -M dont -s 2000 " + netlab.ServerInside4)
			if warnings := s.report().Warnings; len(warnings) > 0 {
				t.Errorf("it warns: %q", warnings)
			}
		})
	}
}

func TestLeavesASlowedPath(t *testing.T) {
	t.Parallel()
	s, line, up := upOver(t, poorLink)
	first := s.report()
	line.Set(netlab.Traffic{Port: uint16(s.portInUse())}, netlab.Conditions{Kbit: 256})
	download := s.Bulk(netlab.ServerInside4, true)
	up.WaitFor("a move", func() bool { return s.report().Selected != first.Selected })
	download.Stop()
	if table := s.client.sh("wgmux status"); !strings.Contains(table, "last move:") || !strings.Contains(table, first.Selected+" ") {
		t.Errorf("status does not say why:\n%s", table)
	}
}

func TestDoctorRanksASlowedCandidateLast(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	line := s.Line(0)
	s.client.IP("link set up1 down")
	line.Set(netlab.Traffic{}, netlab.Conditions{Kbit: 3000})
	line.Set(netlab.Traffic{Port: 4000}, netlab.Conditions{Kbit: 400})
	s.server.write("/etc/secret", s.server.sh("wg genpsk"))
	s.client.write("/etc/secret", s.server.read("/etc/secret"))
	waitForLog(s.server.start("wgmux relay --wireguard wg0 --forward 127.0.0.1:51820 --secret-file /etc/secret --listen veil://:4000 --listen veil://:4001"), "msg=listening")
	split := directly
	split.Full = false // so that the server need not forward
	s.client.writeWireGuard(split)
	via := " --via veil://" + netlab.Server4
	out := s.client.sh("wgmux doctor --rank --json --secret-file /etc/secret" + via + ":4000" + via + ":4001 wg0")
	var report doctor.Report
	s.check(json.Unmarshal([]byte(out), &report))
	if f := report.Findings; len(f) != 2 || f[0].Rank != 2 || f[1].Rank != 1 || *f[0].Mbit > 0.5 {
		t.Errorf("got %s", out)
	}
}
