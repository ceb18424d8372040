package e2e

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/wgmux/wgmux/internal/testkit/netlab"
)

func TestUnderACoverClientsConnectAndStrangersSeeTheSite(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	cover := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "recipes") }))
	cover.Listener.Close()
	var err error
	s.Server.Do(func() { cover.Listener, err = net.Listen("tcp", "127.0.0.1:0") })
	s.check(err)
	cover.StartTLS()
	defer cover.Close()

	s.client.writeWireGuard(directly)
	s.withRelay(netlab.Server4 + " --sni example.com --cover " + cover.Listener.Addr().String())
	s.passOnly("wss")
	up := s.client.start("wgmux up wg0")
	s.carries(up)
	s.check(up.Stop())

	stranger := cover.Client() // which trusts only the cover's certificate
	stranger.Transport.(*http.Transport).DialContext = func(_ context.Context, network, _ string) (conn net.Conn, err error) {
		s.Middle.Do(func() { conn, err = net.Dial(network, netlab.Server4+":443") })
		return conn, err
	}
	response, err := stranger.Get("https://example.com")
	s.check(err)
	defer response.Body.Close()
	if page, _ := io.ReadAll(response.Body); string(page) != "recipes" {
		t.Errorf("a stranger got %q", page)
	}
}
