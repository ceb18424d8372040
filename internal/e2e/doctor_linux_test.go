package e2e

import (
	"regexp"
	"strings"
	"testing"

	"github.com/wgmux/wgmux/internal/testkit/netlab"
)

func TestDoctorKnowsWhatUpKnows(t *testing.T) {
	t.Parallel()
	s := newSite(t).withRelay(netlab.Server4)
	s.forwarding()
	s.client.writeWireGuard(directly, halves...)
	s.client.write("/etc/wgmux/wg0.conf", "[Up]\nKillSwitch = true\n")
	healthy := func(command, how string) {
		t.Helper()
		out := s.client.sh(command + " 2>&1")
		if rows := regexp.MustCompile(`(?m) ok +ok +[\d.]+ ms$`).FindAllString(out, -1); len(rows) < 3 || strings.Contains(out, "FAILED") || !strings.Contains(out, how) {
			t.Errorf("%s: want three healthy candidates, and %q:\n%s", command, how, out)
		}
	}
	before := s.client.network()
	s.client.write("/var/lib/wgmux/wg0/resolver.json", "damaged, so that reading it shows")
	healthy("wgmux doctor wg0", "/var/lib/wgmux/wg0/resolver.json")
	s.restored(before)

	up := s.client.start("wgmux up wg0")
	s.carries(up)
	healthy("wgmux doctor", "of wg0")
	healthy("wgmux doctor wg0", "of wg0")

	// Another tunnel's doctor does not report on this one.
	s.client.sh("cp /etc/wireguard/wg0.conf /etc/wireguard/wg1.conf")
	s.fails(s.client.start("wgmux doctor wg1"), "is that of wg0")
	s.client.sh("cp /etc/wgmux/wg0.link /etc/wgmux/wg1.link")
	s.fails(s.client.start("wgmux doctor wg1"), "without a running client")
	s.carries(up)
}
