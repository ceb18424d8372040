package client_test

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/multiplexer/client"
)

func TestAProxyIsAllThatTheClientDials(t *testing.T) {
	u := newUser(t)
	relay := strings.TrimPrefix(u.vps.websocket.Name, "ws://")
	_, port, _ := net.SplitHostPort(relay)
	u.link.Via = []string{"lwo2://" + relay, "ws://relay.test:" + port}
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Host != "relay.test:"+port { // a name that only the proxy knows
			w.WriteHeader(http.StatusForbidden)
			return
		}
		far, err := net.Dial("tcp", relay)
		if err != nil {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		defer far.Close()
		near, _, _ := http.NewResponseController(w).Hijack() // HTTP/1 always can
		defer near.Close()
		go func() { _, _ = io.Copy(near, io.MultiReader(strings.NewReader("HTTP/1.1 200 OK\r\n\r\n"), far)) }()
		_, _ = io.Copy(far, near)
	}))
	defer proxy.Close()

	u.echo(u.newDevice(u.newClient(client.Options{
		Proxy: proxy.URL,
		Firewall: func(allowed []firewall.Endpoint) error {
			if slices.ContainsFunc(allowed, func(e firewall.Endpoint) bool { return "http://"+e.Addr.String() != proxy.URL }) {
				t.Errorf("the firewall is to allow %v", allowed)
			}
			return nil
		},
	})))
}
