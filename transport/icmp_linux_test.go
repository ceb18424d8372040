package transport_test

import (
	"errors"
	"net/netip"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/wgmux/wgmux/internal/testkit/echotest"
	"github.com/wgmux/wgmux/internal/testkit/netlab"
	"github.com/wgmux/wgmux/internal/testkit/testcert"
	"github.com/wgmux/wgmux/internal/testkit/testenv"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/quic"
	"github.com/wgmux/wgmux/transport/transporttest"
)

// A labPath has worked, from a lab's client to an echo on its server.
type labPath struct {
	*echotest.Client
	lab    *netlab.Lab
	server netip.AddrPort
	socket syscall.RawConn
	router *netlab.Router
}

// eachUDPCarrier tests both owners of UDP sockets, in both families. Every
// codec has the socket of plain UDP.
func eachUDPCarrier(t *testing.T, test func(*testing.T, *labPath)) {
	t.Parallel()
	for _, carrier := range []string{"udp", "quic"} {
		for _, host := range []string{netlab.Server4, netlab.Server6} {
			t.Run(carrier+" to "+host, func(t *testing.T) {
				t.Parallel()
				test(t, newLabPath(t, carrier, netip.AddrPortFrom(netip.MustParseAddr(host), 4000)))
			})
		}
	}
}

func newLabPath(t *testing.T, carrier string, server netip.AddrPort) *labPath {
	p := &labPath{lab: netlab.New(t, netlab.Options{}), server: server}
	candidate := transport.UDP(server.String())
	listen := transport.ListenUDP
	if carrier == "quic" {
		cert := testcert.New(t)
		candidate = testenv.Must(quic.Candidate(server.String(), quic.Options{Pin: cert.Pin}))
		listen = func(address string) (transport.Listener, error) {
			return quic.Listen(address, quic.ListenOptions{CertFile: cert.CertFile, KeyFile: cert.KeyFile})
		}
	}
	p.lab.Server.Do(func() { echotest.Serve(t, testenv.Must(listen(server.String()))) })
	keepSocket := func(_ string, socket syscall.RawConn) error { //nolint:unparam // a hook's signature
		p.socket = socket
		return nil
	}
	p.lab.Client.Do(func() { p.Client = echotest.Adopt(t, testenv.Must(candidate.Connect(t.Context(), keepSocket))) })
	p.Check(32)
	p.router = p.lab.Router(p.localAddr(), server)
	return p
}

func (p *labPath) control(f func(fd int)) {
	testenv.Must(0, p.socket.Control(func(fd uintptr) { f(int(fd)) }))
}

func (p *labPath) localAddr() (addr netip.AddrPort) {
	p.control(func(fd int) {
		switch name := testenv.Must(unix.Getsockname(fd)).(type) {
		case *unix.SockaddrInet4:
			addr = netip.AddrPortFrom(netip.AddrFrom4(name.Addr), uint16(name.Port))
		case *unix.SockaddrInet6:
			addr = netip.AddrPortFrom(netip.AddrFrom16(name.Addr), uint16(name.Port))
		}
	})
	return addr
}

// prohibited is an error that Linux passes on to a connected socket.
func (p *labPath) prohibited() netlab.ICMPError {
	if p.server.Addr().Is6() {
		return netlab.ICMPError{Type: 1, Code: 1}
	}
	return netlab.ICMPError{Type: 3, Code: 9}
}

func TestNoICMPErrorEndsAPathThatHasWorked(t *testing.T) {
	eachUDPCarrier(t, func(t *testing.T, p *labPath) {
		for _, kind := range netlab.ICMPErrors(p.server.Addr()) {
			t.Logf("%+v", kind)
			testenv.Check(t, p.router.Send(kind))
			p.Check(32, 1400)
		}
	})
}

func TestICMPErrorMeetsAFullSendBuffer(t *testing.T) {
	eachUDPCarrier(t, func(t *testing.T, p *labPath) {
		p.lab.Censor("udp length 1008 drop") // so that the filling is not echoed
		// The queue keeps the datagrams, which count against the socket.
		p.lab.Client.Run(strings.Fields("tc qdisc add dev up0 root tbf rate 8bit burst 2k limit 1m")...)
		p.control(func(fd int) {
			testenv.Check(t, unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_SNDBUF, 8<<10))
			for range 100 {
				_ = unix.Send(fd, make([]byte, 1000), 0)
			}
			if err := unix.Send(fd, make([]byte, 1000), 0); !errors.Is(err, unix.EAGAIN) {
				t.Fatalf("the buffer is not full: %v", err)
			}
		})
		testenv.Check(t, p.router.Send(p.prohibited()))
		p.lab.Client.Run(strings.Fields("tc qdisc del dev up0 root")...)
		p.Check(32)
	})
}

func TestMissingRouteEndsAPath(t *testing.T) {
	for route, want := range map[string]syscall.Errno{
		"throw":       syscall.ENETUNREACH,
		"unreachable": syscall.EHOSTUNREACH,
		"prohibit":    syscall.EACCES,
	} {
		t.Run(route, func(t *testing.T) {
			eachUDPCarrier(t, func(t *testing.T, p *labPath) {
				p.lab.Client.IP("route add %s %s", route, p.server.Addr())
				var err error
				netlab.WaitFor(t, "Send to fail", func() bool { // QUIC sends later
					err = p.Send([][]byte{transporttest.Data(1, 1, 32)})
					return err != nil
				})
				if !errors.Is(err, want) {
					t.Errorf("got %v, want %v", err, want)
				}
			})
		})
	}
}
