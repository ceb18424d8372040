package quic

import (
	"runtime"
	"testing"

	"github.com/wgmux/wgmux/internal/testkit/echotest"
	"github.com/wgmux/wgmux/internal/testkit/testcert"
	"github.com/wgmux/wgmux/internal/testkit/testenv"
)

func TestAnIdleTunnelKeepsFewGoroutines(t *testing.T) {
	const (
		tunnels = 10
		// At each end quic-go has two, and the tunnel one for its request and one for datagrams.
		atRelay  = 4 + 1 // for further requests
		atClient = 4 + 4 // for the socket, and the server's streams
	)
	cert := testcert.New(t)
	c := candidate(echotest.Serve(t, testenv.Must(listen("127.0.0.1:0", cert))), cert)
	open := func() { echotest.Adopt(t, testenv.Must(c.Connect(t.Context(), nil))).Check(1200) }
	open() // so that the listener's own have started
	limit := runtime.NumGoroutine() + tunnels*(atRelay+atClient)
	for range tunnels {
		open()
	}
	eventually(t, "the tunnels are idle", func() bool { return runtime.NumGoroutine() <= limit })
}
