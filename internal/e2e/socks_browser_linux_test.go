//go:build browsers

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/wgmux/wgmux/internal/testkit/netlab"
	"github.com/wgmux/wgmux/internal/testkit/testenv"
)

func TestSocksWithRealBrowsers(t *testing.T) {
	chromium := testenv.Program(t, "chromium")
	s := newSocksSite(t, "")
	s.giveNobody("invite", s.server.sh("wgmux peer add ann --dns "+beyond4+" wg0"))
	s.serveWeb(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, "inside ", r.Host) })
	s.client.write("/etc/resolv.conf", "nameserver "+beyond4+"\n") // so that a query would show
	s.check(os.CopyFS(s.client.root+"/etc/chromium.d", os.DirFS("/etc/chromium.d")))
	s.client.sh("chmod -R a+rX /etc")
	s.Censor(netlab.OnlyTCP443)
	outside := s.Record()
	socks := s.client.start(asNobody + "/run/own/wgmux socks --link-file /run/own/invite")
	waitForLog(socks, "Connected over")
	for _, scheme := range []string{"socks5", "http"} {
		page := s.client.sh(fmt.Sprintf("%s HOME=/run/own %s --headless --no-sandbox --disable-gpu --no-first-run --disable-background-networking "+
			"--disable-component-update --user-data-dir=/run/own/%s --proxy-server=%[3]s://%s --dump-dom http://site.test/", asNobody, chromium, scheme, socksPort))
		if !strings.Contains(page, "inside site.test") {
			t.Errorf("by %s, the page is %.300s", scheme, page)
		}
	}
	s.none("not for the relay", keep(netlab.Leaks(outside.Take()), func(p netlab.Packet) bool {
		return p.To.Addr().String() != netlab.Server4
	}))
}
