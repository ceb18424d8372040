package tlsconf_test

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	quicgo "github.com/quic-go/quic-go"

	"github.com/wgmux/wgmux/internal/carrier/tlsconf"
	"github.com/wgmux/wgmux/internal/testkit/echotest"
	"github.com/wgmux/wgmux/internal/testkit/testcert"
	"github.com/wgmux/wgmux/internal/testkit/testenv"
	"github.com/wgmux/wgmux/multiplexer"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/quic"
	"github.com/wgmux/wgmux/transport/transporttest"
	"github.com/wgmux/wgmux/transport/ws"
)

const (
	anyPort    = "127.0.0.1:0"
	serverName = "a.test"
)

func TestTurnEndsOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var ended atomic.Int32
		d := transport.Dialer{Turn: func(context.Context, string) (func(), error) {
			return func() { ended.Add(1) }, nil
		}}
		want := func(n int32, when string) {
			t.Helper()
			if got := ended.Load(); got != n {
				t.Fatalf("%s, %d turns have ended; want %d", when, got, n)
			}
		}
		testenv.Must(tlsconf.Turn(t.Context(), d, serverName))()
		want(1, "after a quick handshake")
		done := testenv.Must(tlsconf.Turn(t.Context(), d, serverName))
		time.Sleep(time.Second / 3)
		want(1, "while a fourth handshake in a second could start")
		time.Sleep(time.Second / 6)
		want(2, "during a stall")
		done()
		want(2, "after the stall")
	})
}

func TestStalledDialHoldsUpNoOther(t *testing.T) {
	cert := testcert.New(t, serverName)
	serverTLS := func(protocol string) *tls.Config {
		config := testenv.Must(tlsconf.Server(cert.CertFile, cert.KeyFile, nil))
		config.NextProtos = []string{protocol}
		return config
	}
	overWSS := func(address string) transport.Candidate {
		return testenv.Must(ws.Candidate(address, ws.Options{ServerName: serverName, Pin: cert.Pin}))
	}
	overQUIC := func(address string) transport.Candidate {
		return testenv.Must(quic.Candidate(address, quic.Options{ServerName: serverName, Pin: cert.Pin}))
	}
	goodWSS := overWSS(echotest.Serve(t, testenv.Must(ws.Listen(anyPort, ws.ListenOptions{CertFile: cert.CertFile, KeyFile: cert.KeyFile}))))
	goodQUIC := overQUIC(echotest.Serve(t, testenv.Must(quic.Listen(anyPort, quic.ListenOptions{CertFile: cert.CertFile, KeyFile: cert.KeyFile}))))

	t.Run("TLS handshake", func(t *testing.T) {
		silent := testenv.Must(net.Listen("tcp", anyPort))
		defer silent.Close()
		overtake(t, overWSS(silent.Addr().String()), goodWSS)
	})
	t.Run("WebSocket upgrade", func(t *testing.T) {
		l := testenv.Must(tls.Listen("tcp", anyPort, serverTLS("http/1.1")))
		silent := http.Server{Handler: http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-t.Context().Done() })}
		defer silent.Close()
		go func() { _ = silent.Serve(l) }()
		overtake(t, overWSS(l.Addr().String()), goodWSS)
	})
	t.Run("QUIC handshake", func(t *testing.T) {
		silent := testenv.Must(net.ListenPacket("udp", anyPort))
		defer silent.Close()
		overtake(t, overQUIC(silent.LocalAddr().String()), goodQUIC)
	})
	t.Run("CONNECT-UDP", func(t *testing.T) {
		silent := testenv.Must(quicgo.ListenAddr(anyPort, serverTLS("h3"), nil))
		defer silent.Close()
		overtake(t, overQUIC(silent.Addr().String()), goodQUIC)
	})
}

// overtake races two candidates, and wants the second's dial to succeed while
// the first's, which had the turn before it, still waits.
func overtake(t *testing.T, stalled, good transport.Candidate) {
	type outcome struct {
		name string
		err  error
	}
	first := make(chan outcome, 1)
	var once sync.Once
	hadTurn := make(chan struct{})
	announceTurn := sync.OnceFunc(func() { close(hadTurn) })
	watch := func(c transport.Candidate) transport.Candidate {
		dial := c.Dial
		c.Dial = func(ctx context.Context, d transport.Dialer) (transport.ObfuscatedTransport, error) {
			turn := d.Turn
			d.Turn = func(ctx context.Context, name string) (func(), error) {
				if c.Name == good.Name {
					<-hadTurn
				}
				defer announceTurn()
				return turn(ctx, name)
			}
			path, err := dial(ctx, d)
			once.Do(func() { first <- outcome{c.Name, err} })
			return path, err
		}
		return c
	}
	m := testenv.Must(multiplexer.New([]transport.Candidate{watch(stalled), watch(good)}, multiplexer.Options{ClientKey: transport.Key{1}}))
	defer m.Close()
	defer announceTurn()
	testenv.Check(t, m.Send([][]byte{transporttest.Initiation(1, transport.Key{2})}))
	if got := <-first; got.name != good.Name || got.err != nil {
		t.Errorf("the first dial to end was to %s, with error %v; want %s", got.name, got.err, good.Name)
	}
}
