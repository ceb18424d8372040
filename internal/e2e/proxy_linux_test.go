package e2e

import (
	"strings"
	"testing"

	"github.com/wgmux/wgmux/internal/testkit/netlab"
	"github.com/wgmux/wgmux/internal/testkit/testenv"
)

// gateway is the middle host, at an address that is on no link of the client's.
const gateway = "198.51.100.1"

const tinyproxy = `printf 'Port 3128\nConnectPort 443\nBasicAuth me hush\n' >/run/conf; exec tinyproxy -d -c /run/conf`

func TestUpThroughAProxy(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ server, client string }{
		"HTTP in the environment": {
			tinyproxy,
			"env HTTPS_PROXY=http://me:hush@" + gateway + ":3128 wgmux up -v --kill-switch wg0",
		},
		"SOCKS5 by name": {
			"exec microsocks -p 3128 -u me -P hush",
			"wgmux up -v --kill-switch --proxy socks5://me:hush@proxy.test:3128 wg0",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			testenv.Program(t, "tinyproxy")
			testenv.Program(t, "microsocks")
			s := newSite(t).withRelay(netlab.Server4)
			s.Middle.Nft("table inet office { chain out { type filter hook forward priority 0; policy drop; }; }")
			s.Middle.Serve(3128, "unshare", "--mount", "sh", "-c", "mount -t tmpfs tmpfs /run; "+c.server)
			s.client.write("/etc/hosts", gateway+" proxy.test\n")
			s.client.writeWireGuard(directly)
			before := s.client.network()
			up := s.client.start(c.client)
			s.carries(up)
			status := s.client.sh("wgmux status --json")
			if !strings.Contains(status, gateway+":3128") || strings.Contains(status+up.Log(), "hush") {
				t.Errorf("want the proxy's address and no password:\n%s", status)
			}
			if strings.Contains(c.client, "--proxy") && strings.Contains(s.client.network(), netlab.Server4) {
				t.Errorf("the kill switch lets packets to the relay itself out:\n%s", s.client.network())
			}
			s.check(up.Stop())
			s.restored(before)
		})
	}
}
