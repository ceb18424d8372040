package cover

import (
	"io"
	"log/slog"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/wgmux/wgmux/internal/carrier/stream"
	"github.com/wgmux/wgmux/internal/carrier/web"
	"github.com/wgmux/wgmux/internal/testkit/testenv"
)

func listen(t *testing.T) net.Listener {
	l := testenv.Must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { l.Close() })
	return l
}

// visit has a stranger send one byte and a FIN. The channel is closed once it has been served.
func visit(t *testing.T, port *stream.Port, site net.Addr, logger *slog.Logger) <-chan struct{} {
	c := testenv.Must(New(site.String(), testenv.Must(web.NewGate(token, nil)), logger))
	stranger := testenv.Must(net.Dial("tcp", port.Addr().String())).(*net.TCPConn)
	t.Cleanup(func() { stranger.Close() })
	testenv.Must(stranger.Write([]byte("G")))
	testenv.Check(t, stranger.CloseWrite())
	conn := testenv.Must(c.Guard(port).Accept())
	served := make(chan struct{})
	go func() {
		defer close(served)
		_, _ = conn.Read(make([]byte, 1))
	}()
	return served
}

func await(t *testing.T, served <-chan struct{}) {
	t.Helper()
	select {
	case <-served:
	case <-time.After(20 * time.Second):
		t.Fatal("the splice goes on")
	}
}

// Otherwise the lobby would not limit the connections to a slow site.
func TestASpliceEndsWithItsPlaceInTheLobby(t *testing.T) {
	site := listen(t)
	port := stream.NewPort(listen(t), nil)
	served := visit(t, port, site.Addr(), nil)
	silent := testenv.Must(site.Accept())
	defer silent.Close()
	testenv.Must(io.ReadAll(silent))
	port.Close()
	await(t, served)
}

func TestACoverIsNotSplicedToItself(t *testing.T) {
	var log testenv.Log
	port := stream.NewPort(listen(t), nil)
	defer port.Close()
	await(t, visit(t, port, port.Addr(), slog.New(slog.NewTextHandler(&log, nil))))
	if !strings.Contains(log.String(), errItself.Error()) {
		t.Errorf("the log is %q", log.String())
	}
}
