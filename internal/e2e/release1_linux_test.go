package e2e

import (
	"encoding/json"
	"fmt"
	"regexp"
	"testing"

	"github.com/wgmux/wgmux/internal/testkit/netlab"
	"github.com/wgmux/wgmux/internal/testkit/testenv"
)

const release1 = "a92c64de3610d29483e8b24a162b6a678b4aab71"

// TestRelease1 upgrades one end of a site that release 1 has set up, and
// gives a client of release 1 a link of today's.
func TestRelease1(t *testing.T) {
	t.Parallel()
	testenv.Root(t)
	old := netlab.WgmuxAt(t, release1)
	for name, programs := range map[string]struct{ init, client, relay string }{
		"old client": {init: old, client: old, relay: "wgmux"},
		"old relay":  {init: old, client: "wgmux", relay: old},
		"new link":   {init: "wgmux", client: old, relay: "wgmux"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			s.client.writeWireGuard(directly)
			s.client.write("/etc/wgmux/wg0.link", s.server.sh(programs.init+" init --host "+netlab.Server4+" wg0"))
			waitForLog(s.server.start(programs.relay+" relay --config /etc/wgmux/wg0.conf"), "msg=listening")
			for _, scheme := range []string{"veil", "quic", "wss"} {
				s.passOnly(scheme)
				up := s.client.start(programs.client + " up wg0")
				s.carries(up)
				echo := s.echo()
				s.check(echo.Exchange(256 << 10))
				echo.Close()
				s.acknowledgedOver(scheme, programs.client)
				s.check(up.Stop())
			}
		})
	}
}

// passOnly blocks all but the port that the relay's config has for a scheme.
func (s *site) passOnly(scheme string) {
	s.t.Helper()
	config := s.server.read("/etc/wgmux/wg0.conf")
	match := regexp.MustCompile(`Listen = ` + scheme + `://:(\d+)`).FindStringSubmatch(config)
	if match == nil {
		s.t.Fatalf("no listener for %s in\n%s", scheme, config)
	}
	protocol := "udp"
	if scheme == "wss" {
		protocol = "tcp"
	}
	s.Censor(netlab.Censor(fmt.Sprintf("%[1]s dport %[2]s accept\n%[1]s sport %[2]s accept\ndrop", protocol, match[1])))
}

// acknowledgedOver waits for a round trip, which shows that the two ends
// understand each other's control messages, and do not only forward.
func (s *site) acknowledgedOver(scheme, program string) {
	s.t.Helper()
	var got struct {
		Selected  string
		RoundTrip float64 `json:"round_trip_ms"`
	}
	netlab.WaitFor(s.t, "a round trip over "+scheme, func() bool {
		s.check(json.Unmarshal([]byte(s.client.sh(program+" status --json")), &got))
		return got.RoundTrip > 0
	})
	if got.Selected != scheme {
		s.t.Errorf("connected over %s, want %s", got.Selected, scheme)
	}
}
