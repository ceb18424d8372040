package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/wgmux/wgmux/internal/daemon/doctor"
	"github.com/wgmux/wgmux/internal/testkit/netlab"
)

// diagnoses checks the results through the tunnel, and a phrase of the advice.
func (s *site) diagnoses(want, phrase string) {
	s.t.Helper()
	out, err := s.client.Try(s.client.argv("wgmux doctor --json wg0")...)
	var report doctor.Report
	s.check(json.Unmarshal([]byte(out), &report))
	var results []string
	for _, c := range report.Tunnel {
		results = append(results, c.Name+" "+string(c.Result))
	}
	got := strings.Join(results, ", ")
	if got != want || !strings.Contains(fmt.Sprint(report.Tunnel), phrase) || (err != nil) != strings.Contains(want, "failed") {
		s.t.Errorf("want %s, and %q; got %v and\n%s", want, phrase, err, out)
	}
}

func TestDoctorFollowsDataThroughTheTunnel(t *testing.T) {
	t.Parallel()
	const outsideHost = "192.0.2.5"
	firewall := func(hook, rule string) string {
		return fmt.Sprintf("nft 'table inet f { chain c { type filter hook %s priority 0; %s; }; }'", hook, rule)
	}
	var all sync.WaitGroup // they mostly wait, so more may run at once than -parallel allows
	defer all.Wait()
	for name, c := range map[string]struct {
		onServer, want, phrase string
		edits                  []string
		alone                  bool
	}{
		"IPv6 alone": {
			want: "server ok, forwarding ok, dns ok, mtu ok", phrase: "2001:db8", alone: true,
			edits: []string{"0.0.0.0/0, ", "", "DNS = " + netlab.ServerInside4, "DNS = " + netlab.ServerInside6},
		},
		"another address": {want: "server failed", phrase: "AllowedIPs for this peer lack 10.99.0.2", onServer: "wg set wg0 peer PEER allowed-ips 10.99.0.3"},
		"no forwarding": {
			want: "server ok, forwarding failed, dns ok, mtu ok", phrase: "forwarding is off", onServer: "sysctl -w net.ipv4.ip_forward=0", alone: true,
		},
		"no NAT": {want: "server ok, forwarding failed, dns ok, mtu ok", phrase: "no NAT", onServer: "nft delete table inet nat"},
		"no DNS": {want: "server ok, forwarding ok, dns failed, mtu ok", phrase: "no DNS server listens", onServer: firewall("input", "udp dport 53 drop")},
		"a hole": {
			want: "server ok, forwarding ok, dns ok, mtu failed", phrase: "set MTU = 1344", alone: true,
			onServer: firewall("prerouting", "iifname wg0 meta length > 1350 drop"),
		},
	} {
		all.Go(func() {
			t.Run(name, func(t *testing.T) {
				s := newSite(t)
				s.serveDNSAt(s.Server, ":53", outsideHost) // before init takes that port
				s.forwarding()
				s.server.sh("wgmux init --host " + netlab.Server4 + " wg0")
				s.server.sh("sed -i /^Via.=.[^v]/d /etc/wgmux/wg0.conf") // each candidate takes time
				s.client.write("/etc/wgmux/wg0.link", s.server.sh("wgmux link /etc/wgmux/wg0.conf"))
				waitForLog(s.server.start("wgmux relay --config /etc/wgmux/wg0.conf"), "msg=listening")
				s.client.write("/bin/resolvconf", resolvconf)
				s.client.writeWireGuard(directly, with("DNS = "+netlab.ServerInside4)...)
				s.client.write(wg0, strings.NewReplacer(c.edits...).Replace(s.client.read(wg0)))
				if c.onServer != "" {
					s.server.sh(strings.Replace(c.onServer, "PEER", s.client.PublicKey, 1))
				}
				if !c.alone {
					waitForLog(s.client.start("wgmux up --kill-switch wg0"), "Connected over")
				}
				s.diagnoses(c.want, c.phrase)
			})
		})
	}
}
