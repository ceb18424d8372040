package quic

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	quicgo "github.com/quic-go/quic-go"
	"go.uber.org/goleak"

	"github.com/wgmux/wgmux/internal/carrier/fair"
	"github.com/wgmux/wgmux/internal/carrier/lobby"
	"github.com/wgmux/wgmux/internal/testkit/echotest"
	"github.com/wgmux/wgmux/internal/testkit/testcert"
	"github.com/wgmux/wgmux/internal/testkit/testenv"
	"github.com/wgmux/wgmux/internal/wg/wire"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/transporttest"
)

const token = "sesame"

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func listen(address string, cert testcert.Cert) (transport.Listener, error) {
	return Listen(address, ListenOptions{CertFile: cert.CertFile, KeyFile: cert.KeyFile, Token: token})
}

func candidate(address string, cert testcert.Cert) transport.Candidate {
	return testenv.Must(Candidate(address, Options{Pin: cert.Pin, Token: token}))
}

// eventually only turns a hang into a failure.
func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func TestConformance(t *testing.T) {
	cert := testcert.New(t)
	transporttest.Run(t, transporttest.Subject{
		Listen:    func(address string) (transport.Listener, error) { return listen(address, cert) },
		Candidate: func(address string) transport.Candidate { return candidate(address, cert) },
	})
}

func TestFailedDials(t *testing.T) {
	cert := testcert.New(t, "a.test")
	other := testcert.New(t, "a.test")
	l := testenv.Must(listen("127.0.0.1:0", cert))
	address := echotest.Serve(t, l)
	check := func(o Options, want string) {
		c := testenv.Must(Candidate(address, o))
		_, err := c.Connect(t.Context(), nil)
		if shown := fmt.Sprint(c.Name, err); err == nil || !strings.Contains(shown, want) || strings.Contains(shown, token) || errors.Is(err, net.ErrClosed) {
			t.Errorf("got %q, want %q and no secret", shown, want)
		}
	}
	check(Options{Token: token, Pin: other.Pin}, "has the pin "+cert.Pin)
	check(Options{Token: token, CAFile: other.CertFile}, "needs its CA or its pin")
	check(Options{Token: token, CAFile: cert.CertFile, ServerName: "b.test"}, "not b.test")
	check(Options{Token: token + "2", CAFile: cert.CertFile}, "404 Not Found")
	l.Close()
	check(Options{Token: token}, "QUIC handshake")
	for _, target := range []string{"a.test", ":1", "a.test:0", "a.test:x"} {
		if _, err := Candidate(address, Options{Target: target}); err == nil {
			t.Errorf("the target %q was accepted", target)
		}
	}
}

func TestTurnAndRenewal(t *testing.T) {
	old := testcert.New(t)
	next := testcert.New(t, "a.test")
	address := echotest.Serve(t, testenv.Must(listen("127.0.0.1:0", old)))
	old.Replace(t, next)
	c := testenv.Must(Candidate(address, Options{ServerName: "a.test", Pin: next.Pin, Token: token}))
	d := c.Dialer(netip.MustParseAddrPort(address), nil)
	var turns []string
	d.Turn = func(_ context.Context, name string) (func(), error) {
		return func() { turns = append(turns, name) }, nil
	}
	echotest.Adopt(t, testenv.Must(c.Dial(t.Context(), d))).Check(32)
	if len(turns) != 1 || turns[0] != "a.test" {
		t.Errorf("finished turns: %q", turns)
	}
}

// narrow forwards one client to server, as a path that silently drops
// datagrams of more than limit bytes.
func narrow(t *testing.T, server string, limit int) string {
	front := testenv.Must(net.ListenPacket("udp", "127.0.0.1:0"))
	t.Cleanup(func() { front.Close() })
	back := testenv.Must(net.ResolveUDPAddr("udp", server))
	go func() {
		var client net.Addr
		for buf := make([]byte, 2048); ; {
			n, from, err := front.ReadFrom(buf)
			switch {
			case err != nil:
				return
			case n > limit:
			case from.String() == server:
				_, _ = front.WriteTo(buf[:n], client)
			default:
				client = from
				_, _ = front.WriteTo(buf[:n], back)
			}
		}
	}()
	return front.LocalAddr().String()
}

func TestSmallestPath(t *testing.T) {
	cert := testcert.New(t)
	address := narrow(t, echotest.Serve(t, testenv.Must(listen("127.0.0.1:0", cert))), 1280-ipv4Headers)
	client := echotest.Dial(t, candidate(address, cert))
	for size := 1180; size < 1220; size++ { // around the largest that is not split
		client.Check(size)
	}
	client.Check(1452, 9000)
}

func TestFullSizePacketsAreNotSplit(t *testing.T) {
	cert := testcert.New(t)
	for _, pathMTU := range []int{1280, 1400, 1492, 1500} {
		l := testenv.Must(listen("127.0.0.1:0", cert))
		defer l.Close()
		var server atomic.Pointer[tunnel]
		go func() {
			_ = l.Serve(func(flow transport.Flow, _ [][]byte) transport.Receiver {
				server.Store(flow.(*tunnel))
				return nil
			})
		}()
		c := candidate(narrow(t, l.Addr().String(), pathMTU-ipv4Headers), cert)
		d := c.Dialer(netip.MustParseAddrPort(c.Address), nil)
		d.PathMTU = pathMTU
		client := testenv.Must(c.Dial(t.Context(), d)).(*path)
		defer client.Close()
		// A host name stands for IPv6, whose MTU must fit too.
		size := max(c.MTU(pathMTU), candidate("a.test:443", cert).MTU(pathMTU)) + wire.KeepaliveSize + datagramOverhead
		if pathMTU < transport.DefaultPathMTU && client.room() < size {
			t.Errorf("a stated path of %d starts with room for %d bytes, not %d", pathMTU, client.room(), size)
		}
		eventually(t, fmt.Sprint("both ends discover a path of ", pathMTU), func() bool {
			testenv.Must(0, client.Send([][]byte{transporttest.Data(1, 1, 32)}))
			back := server.Load()
			return back != nil && back.Send([][]byte{transporttest.Data(1, 1, 32)}) == nil && min(back.room(), client.room()) >= size
		})
	}
}

func TestStoppedListenerIsNoticed(t *testing.T) {
	cert := testcert.New(t)
	l := testenv.Must(listen("127.0.0.1:0", cert))
	client := echotest.Dial(t, candidate(echotest.Serve(t, l), cert))
	l.Close()
	if err := client.End(); errors.Is(err, net.ErrClosed) || !strings.Contains(err.Error(), "closed the connection") {
		t.Errorf("got %v", err)
	}
}

func TestCrashedListenerIsNoticed(t *testing.T) {
	cert := testcert.New(t)
	l := testenv.Must(listen("127.0.0.1:0", cert))
	address := echotest.Serve(t, l)
	client := echotest.Dial(t, candidate(address, cert))
	client.Check(32)
	l.(*listener).socket.Close() // with no goodbye
	for range 5 {                // ICMP errors alone do not end the path
		testenv.Must(0, client.Send([][]byte{transporttest.Data(1, 1, 32)}))
		time.Sleep(time.Millisecond)
	}
	echotest.Serve(t, testenv.Must(listen(address, cert)))
	eventually(t, "Send fails", func() bool { return client.Send([][]byte{transporttest.Data(1, 1, 32)}) != nil })
	if err := client.End(); !strings.Contains(err.Error(), "restart") {
		t.Errorf("got %v", err)
	}
}

func TestStrangersLockNobodyOut(t *testing.T) {
	cert := testcert.New(t)
	l := testenv.Must(listen("127.0.0.1:0", cert)).(*listener)
	c := candidate(echotest.Serve(t, l), cert)
	early := echotest.Dial(t, c)
	oldest := echotest.Dial(t, c)
	early.Check(32, 32) // the second finds it accepted
	for range lobby.Capacity {
		l.lobby.Enter(fair.From(l.Addr().Addr()), func() {}).Invite(nil)
	}
	if err := oldest.End(); !strings.Contains(err.Error(), "closed the connection") {
		t.Errorf("the oldest stranger: %v", err)
	}
	early.Check(32)

	l.handshakes.mu.Lock()
	defer l.handshakes.mu.Unlock()
	if n := l.handshakes.running.Len(); n != 0 {
		t.Errorf("%d finished handshakes still count", n)
	}
}

func TestStalledHandshakesLockOutOnlyTheirSource(t *testing.T) {
	cert := testcert.New(t)
	l := testenv.Must(listen("127.0.0.1:0", cert)).(*listener)
	c := candidate(echotest.Serve(t, l), cert)
	stall := func(format string) (begun int) {
		for i := range maxHandshakes {
			remote := &net.UDPAddr{IP: net.ParseIP(strings.ReplaceAll(format, "N", strconv.Itoa(i)))}
			if _, err := l.handshakes.begin(t.Context(), &quicgo.ClientInfo{RemoteAddr: remote}); err == nil {
				begun++
			}
		}
		return begun
	}
	if begun := stall("192.0.2.1"); begun != maxHandshakes/2 {
		t.Errorf("one address began %d handshakes", begun)
	}
	stall("2001:db8:0:N::1")
	echotest.Dial(t, c).Check(32)
	stall("127.0.0.1")
	if _, err := c.Connect(t.Context(), nil); err == nil {
		t.Error("a handshake past its source's limit succeeded")
	}
}
