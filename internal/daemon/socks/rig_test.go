package socks

import (
	"context"
	"crypto/ecdh"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/wgmux/wgmux/internal/daemon"
	"github.com/wgmux/wgmux/internal/daemon/tunnel"
	"github.com/wgmux/wgmux/internal/testkit/testenv"
	"github.com/wgmux/wgmux/internal/wg/wgstack"
	"github.com/wgmux/wgmux/multiplexer"
	"github.com/wgmux/wgmux/transport"
)

const (
	patience = time.Minute
	inside   = "10.99.0.1" // the server, which echoes on TCP port 7
	withDNS  = "DNS = " + inside
)

var (
	echo    = Target{inside, 7}
	patient = limits{connections: 4096, request: patience, dial: patience, idle: patience, halfClosed: patience}
)

// A rig is the command, and a real WireGuard server on loopback.
type rig struct {
	Settings
	t       *testing.T
	limits  limits
	server  *wgstack.Host
	output  testenv.Log
	queries atomic.Int32
	stop    func()
}

type user struct {
	tunnel.User
	out io.Writer
}

func (u user) Tell(text string, _ ...multiplexer.CandidateStatus) { fmt.Fprintln(u.out, text) }

func freeAddress() netip.AddrPort {
	return netip.MustParseAddrPort(testenv.Must(testenv.FreeAddress()))
}

func newRig(t *testing.T, dnsLine string) *rig {
	t.Helper()
	private := testenv.Must(ecdh.X25519().GenerateKey(rand.Reader))
	client := wgstack.Identity{Key: transport.Key(private.PublicKey().Bytes()), Addr: netip.MustParseAddr("10.99.0.2")}
	server, endpoint, err := wgstack.NewServer(wgstack.NewIdentity(1), client)
	testenv.Check(t, err)
	t.Cleanup(server.Close)
	r := &rig{t: t, server: server, limits: patient}
	dir := t.TempDir()
	config := fmt.Sprintf("[Interface]\nPrivateKey = %s\nAddress = 10.99.0.2/32\n%s\n[Peer]\nPublicKey = %v\nAllowedIPs = 10.99.0.0/16\n",
		base64.StdEncoding.EncodeToString(private.Bytes()), dnsLine, server.Key)
	r.Listen = freeAddress()
	r.Tunnel = tunnel.Settings{Via: []string{"udp://" + endpoint}, User: user{out: &r.output}, Common: daemon.Common{
		WireGuard: r.write(config), PathMTU: transport.DefaultPathMTU, StateDir: dir, Control: filepath.Join(dir, "c"),
		Logger: slog.New(slog.NewTextHandler(&r.output, &slog.HandlerOptions{Level: slog.LevelDebug})),
	}}
	r.serveDNS()
	return r
}

func (r *rig) write(text string) string {
	path := filepath.Join(r.t.TempDir(), "wg0.conf")
	testenv.Check(r.t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func (r *rig) start() *rig {
	r.t.Helper()
	ctx, cancel := context.WithCancel(r.t.Context())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		if err := run(ctx, r.Settings, r.limits); err != nil {
			r.t.Error(err)
		}
	}()
	r.stop = func() {
		cancel()
		<-ended
	}
	r.t.Cleanup(r.stop)
	r.await("the proxy", func() bool { return r.t.Failed() || r.output.Count("The proxy is at") > 0 })
	return r
}

func (r *rig) await(what string, ready func() bool) {
	r.t.Helper()
	for start := time.Now(); !ready(); time.Sleep(10 * time.Millisecond) {
		if time.Since(start) > patience {
			r.t.Fatalf("waited in vain for %s\n%s", what, &r.output)
		}
	}
}

func (r *rig) listen(port uint16) net.Listener {
	l := testenv.Must(r.server.Net.ListenTCPAddrPort(netip.AddrPortFrom(r.server.Addr, port)))
	r.t.Cleanup(func() { l.Close() })
	return l
}

// serveDNS knows the names under test, and gives long.test only by TCP.
func (r *rig) serveDNS() {
	udp := testenv.Must(r.server.Net.ListenUDPAddrPort(netip.AddrPortFrom(r.server.Addr, 53)))
	r.t.Cleanup(func() { udp.Close() })
	go func() {
		for buffer := make([]byte, 512); ; {
			n, from, err := udp.ReadFrom(buffer)
			if err != nil {
				return
			}
			_, _ = udp.WriteTo(r.answer(buffer[:n], true), from)
		}
	}()
	tcp := r.listen(53)
	go func() {
		if c, err := tcp.Accept(); err == nil {
			defer c.Close()
			size := testenv.Must(readBytes(c, 2))
			reply := r.answer(testenv.Must(readBytes(c, int(size[1]))), false)
			_, _ = c.Write(append([]byte{0, byte(len(reply))}, reply...))
		}
	}()
}

func (r *rig) answer(query []byte, byUDP bool) []byte {
	r.queries.Add(1)
	var m dnsmessage.Message
	if m.Unpack(query) != nil {
		return nil
	}
	q := m.Questions[0]
	m.Response = true
	switch {
	case !strings.HasSuffix(q.Name.String(), ".test."):
		m.RCode = dnsmessage.RCodeNameError
	case q.Name.String() == "long.test." && byUDP:
		m.Truncated = true
	case q.Type == dnsmessage.TypeA:
		header := dnsmessage.ResourceHeader{Name: q.Name, Class: q.Class, TTL: 300}
		m.Answers = []dnsmessage.Resource{{Header: header, Body: &dnsmessage.AResource{A: r.server.Addr.As4()}}}
	}
	return testenv.Must(m.Pack())
}

// dial connects to a local port, and sends the text.
func (r *rig) dial(at netip.AddrPort, text string) *net.TCPConn {
	r.t.Helper()
	c, err := net.DialTCP("tcp", nil, net.TCPAddrFromAddrPort(at))
	testenv.Check(r.t, err)
	r.t.Cleanup(func() { c.Close() })
	testenv.Check(r.t, c.SetDeadline(time.Now().Add(patience)))
	if text != "" {
		_, err = io.WriteString(c, text)
	}
	testenv.Check(r.t, err)
	return c
}

// named is a target in SOCKS5's form for names.
func named(t Target) string {
	return string([]byte{3, byte(len(t.Host))}) + t.Host + string([]byte{byte(t.Port >> 8), byte(t.Port)})
}

// ask makes a SOCKS5 request, and returns the reply's code and address.
func (r *rig) ask(command byte, to Target) (*net.TCPConn, byte, Target) {
	r.t.Helper()
	c := r.dial(r.Listen, string([]byte{5, 1, 0, 5, command, 0})+named(to))
	head, err := readBytes(c, 5)
	testenv.Check(r.t, err)
	bound, err := readTarget(c)
	testenv.Check(r.t, err)
	return c, head[3], bound
}

func (r *rig) expect(c io.Reader, want string) {
	r.t.Helper()
	if got, err := readBytes(c, len(want)); err != nil || string(got) != want {
		r.t.Fatalf("got %q and %v, want %q", got, err, want)
	}
}
