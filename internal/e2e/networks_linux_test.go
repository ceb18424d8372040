package e2e

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/wgmux/wgmux/internal/daemon/tunnel"
	"github.com/wgmux/wgmux/internal/testkit/netlab"
)

func TestUpWithOnlyALocalForwarder(t *testing.T) {
	t.Parallel()
	for _, flags := range []string{"", "--kill-switch"} {
		t.Run(flags, func(t *testing.T) {
			t.Parallel()
			s := newSite(t).withRelay(relayName)
			late := flags == "" // as at boot, which a kill switch cannot wait for
			if !late {
				s.serveDNSAt(s.Client, "127.0.0.1:53", netlab.Server4)
			}
			s.client.write("/etc/resolv.conf", "nameserver 127.0.0.1\n")
			// From then on it is as dumb as one whose queries enter the tunnel.
			s.client.write("/etc/mute.nft", "table inet mute { chain c { type filter hook input priority 0; udp dport 53 drop; }; }\n")
			s.client.writeWireGuard(directly, with("PreUp = nft -f /etc/mute.nft")...)
			up := s.client.start("wgmux up wg0 " + flags)
			if late {
				waitForLog(up, "no address for the relay yet")
				s.serveDNSAt(s.Client, "127.0.0.1:53", netlab.Server4)
			}
			s.carries(up)
		})
	}
}

// The server itself has the address that a translator would answer for.
func TestUpOnANetworkWithOnlyIPv6(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		translated, ipv4Only string
		edits                []string
		later                bool
	}{
		"a prefix from DNS":        {translated: "2001:db8:64:0:c6:3364:200:0", ipv4Only: "2001:db8:64:0:c0:0:aa00:0"},
		"the usual one, and later": {translated: "64:ff9b::c633:6402", edits: halves, later: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			s.server.IP("addr add %s/128 dev wan", c.translated)
			s.Middle.IP("route add %s via %s", c.translated, netlab.Server6)
			s.client.write("/etc/resolv.conf", "nameserver "+netlab.Server6+"\n")
			if c.ipv4Only != "" {
				s.serveDNSAt(s.Server, "["+netlab.Server6+"]:53", "192.0.0.170", c.ipv4Only)
			}
			s.withRelay(netlab.Server4) // now that the DNS server has its port
			s.client.writeWireGuard(directly, c.edits...)
			const loseIPv4 = "addr del 192.0.2.2/30 dev up0\naddr del 192.0.2.6/30 dev up1"
			if !c.later {
				s.client.IP(loseIPv4)
			}
			up := s.client.start("wgmux up --kill-switch wg0")
			s.carries(up)
			if c.later {
				s.client.IP(loseIPv4)
			}
			over := func(addr string) {
				up.WaitFor("a path to "+addr, func() bool { return strings.Contains(s.report().Endpoint, addr) })
				s.carries(up)
			}
			over(c.translated)
			s.client.IP("addr add 192.0.2.2/30 dev up0\nroute add default via 192.0.2.1")
			over(netlab.Server4)
		})
	}
}

func TestLogInToACaptivePortal(t *testing.T) {
	t.Parallel()
	const page = "http://198.51.100.1/login?to=here"
	s := newSite(t).withRelay(netlab.Server4)
	s.Middle.Nft("table inet portal {\nchain web { type nat hook prerouting priority 0; tcp dport 80 redirect; }\n" +
		"chain rest { type filter hook forward priority 0; policy drop; }\n}")
	var listener net.Listener
	var err error
	s.Middle.Do(func() { listener, err = net.Listen("tcp", ":80") })
	s.check(err)
	t.Cleanup(func() { listener.Close() })
	go http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { //nolint:errcheck // it ends with the listener
		if r.URL.Path != "/login" {
			http.Redirect(w, r, page, http.StatusFound)
		}
	}))
	s.client.writeWireGuard(directly)
	up := s.client.start("wgmux up --kill-switch wg0")
	s.warns(up, "points to "+page)

	browse := func(proxy string) bool {
		browser := http.Transport{
			Proxy: http.ProxyURL(&url.URL{Scheme: "http", Host: proxy}), DisableKeepAlives: true,
			DialContext: func(_ context.Context, network, address string) (conn net.Conn, err error) {
				s.Client.Do(func() { conn, err = net.Dial(network, address) })
				return conn, err
			},
		}
		response, err := (&http.Client{Transport: &browser}).Get(page)
		if err != nil {
			return false
		}
		defer response.Body.Close()
		_, err = io.ReadAll(response.Body)
		return err == nil && response.StatusCode == http.StatusOK
	}
	brief, err := tunnel.OpenLogin(t.Context(), fmt.Sprintf("/proc/%d/root/run/wgmux/control.sock", up.PID()), time.Second)
	s.check(err)
	up.WaitFor("the time to be up", func() bool { return !browse(brief.Proxy) })

	advice := s.client.sh("wgmux portal")
	if !strings.Contains(advice, page) {
		t.Errorf("it says %q", advice)
	}
	proxy := regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(advice)
	if !browse(proxy) {
		t.Fatal("the login page is out of reach")
	}
	if _, ok := s.client.FirstPing("192.0.2.1", patience/200); ok {
		t.Error("the kill switch is open")
	}
	s.Middle.Nft("delete table inet portal")
	s.carries(up)
	up.WaitFor("the proxy to end", func() bool { return !browse(proxy) })
	s.quiet(up)
}

func TestUpSaysThatItKeepsTheStoredLink(t *testing.T) {
	t.Parallel()
	s := newSite(t).withRelay(netlab.Server4)
	s.client.writeWireGuard(directly)
	s.client.write("/etc/new.link", "wgmux://v1/another")
	waitForLog(s.client.start("wgmux up wg0 </etc/new.link"), "Keeping the link in /etc/wgmux/wg0.link")
}

func TestOutputThatNobodyReadsBlocksNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t).withRelay(netlab.Server4)
	// wg-quick's output goes to the debug log, which soon fills the pipe.
	s.client.writeWireGuard(directly, with(`PostUp = printf 'y\n%.0s' {1..8000}`)...)
	s.client.sh("mkfifo /run/unread")
	before := s.client.network()
	up := s.client.start("wgmux up --verbose --kill-switch wg0 1<>/run/unread 2>&1")
	s.reaches(netlab.ServerInside6)
	up.WaitFor("lines to be dropped", func() bool { return s.report().DroppedLines > 0 })
	s.check(up.Stop())
	s.restored(before)
}
