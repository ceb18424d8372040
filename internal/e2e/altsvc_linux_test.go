package e2e

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"testing"

	"github.com/wgmux/wgmux/internal/testkit/netlab"
)

// advertises checks the Alt-Svc that a stranger gets from the relay.
func (s *site) advertises(t *testing.T, want string) {
	t.Helper()
	stranger := http.Transport{
		TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true,
		DialContext: func(_ context.Context, network, address string) (conn net.Conn, err error) {
			s.Middle.Do(func() { conn, err = net.Dial(network, address) })
			return conn, err
		},
	}
	response, err := (&http.Client{Transport: &stranger}).Get("https://" + netlab.Server4)
	s.check(err)
	defer response.Body.Close()
	if got := response.Header.Get("Alt-Svc"); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTheSiteAdvertisesHTTP3WhileThereIsSome(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.server.sh("wgmux init --host " + netlab.Server4 + " wg0")
	for _, want := range []string{`h3=":443"; ma=86400`, ""} {
		relay := s.server.start("wgmux relay --config /etc/wgmux/wg0.conf")
		waitForLog(relay, "url=wss")
		s.advertises(t, want)
		s.check(relay.Stop())
		s.server.sh("sed -i /quic:/d /etc/wgmux/wg0.conf")
	}
}
