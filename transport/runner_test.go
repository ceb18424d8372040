package transport_test

import (
	"bytes"
	"errors"
	"net"
	"net/netip"
	"testing"
	"time"

	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/transporttest"
)

// A sidecar is a runner, with the test as the server behind it.
type sidecar struct {
	t       *testing.T
	runner  *transport.LocalSocketRunner
	arrived chan []byte
	flow    chan transport.Flow
}

func newSidecar(t *testing.T) *sidecar {
	port := transporttest.NewPort(netip.MustParseAddrPort("192.0.2.1:1"))
	s := &sidecar{t: t, arrived: make(chan []byte, 16), flow: make(chan transport.Flow, 1)}
	l := port.Listen()
	go func() {
		_ = l.Serve(func(flow transport.Flow, first [][]byte) transport.Receiver {
			s.flow <- flow
			s.Deliver(first)
			return s
		})
	}()
	path, _ := port.Candidate("").Connect(t.Context(), nil)
	var err error
	if s.runner, err = transport.NewLocalSocketRunner("", path); err != nil {
		t.Fatal(err)
	}
	ran := make(chan error)
	go func() { ran <- s.runner.Run() }()
	t.Cleanup(func() {
		l.Close()
		s.runner.Close()
		if <-ran != nil {
			t.Error("Run failed after Close")
		}
	})
	return s
}

func (s *sidecar) Deliver(packets [][]byte) { s.arrived <- bytes.Clone(packets[0]) }

func (*sidecar) Closed() {}

func (s *sidecar) socket() net.Conn {
	c, err := net.Dial("udp", s.runner.Addr().String())
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { c.Close() })
	return c
}

// up checks that p is the next packet to reach the server.
func (s *sidecar) up(from net.Conn, p []byte) {
	s.t.Helper()
	_, _ = from.Write(p)
	select {
	case got := <-s.arrived:
		if !bytes.Equal(got, p) {
			s.t.Fatalf("the server got %x, want %x", got, p)
		}
	case <-time.After(20 * time.Second):
		s.t.Fatal("nothing reached the server")
	}
}

// down checks that p is the next packet to reach a socket.
func (s *sidecar) down(to net.Conn, p []byte) {
	s.t.Helper()
	flow := <-s.flow
	s.flow <- flow
	_ = flow.Send([][]byte{p})
	got := make([]byte, 2000)
	_ = to.SetReadDeadline(time.Now().Add(20 * time.Second))
	if n, err := to.Read(got); err != nil || !bytes.Equal(got[:n], p) {
		s.t.Fatalf("got %x (%v), want %x", got[:n], err, p)
	}
}

func (s *sidecar) handshake(c net.Conn, own, remote uint32) {
	s.t.Helper()
	s.up(c, transporttest.Initiation(own, transport.Key{}))
	s.down(c, transporttest.Response(remote+100, own, transport.Key{})) // one that WireGuard refuses
	s.down(c, transporttest.Response(remote, own, transport.Key{}))
	s.exchange(c, own, remote)
}

func (s *sidecar) exchange(c net.Conn, own, remote uint32) {
	s.t.Helper()
	s.up(c, transporttest.Data(remote, 1, 64))
	s.down(c, transporttest.Data(own, 1, 64))
}

func TestRunnerFollowsWireGuard(t *testing.T) {
	s := newSidecar(t)
	if !s.runner.Addr().Addr().IsLoopback() {
		t.Errorf("listening on %v", s.runner.Addr())
	}
	s.handshake(s.socket(), 1, 2)
	s.exchange(s.socket(), 1, 2)  // a new ListenPort
	s.handshake(s.socket(), 3, 4) // a restart
}

func TestRunnerIsNotCapturedByStrays(t *testing.T) {
	s := newSidecar(t)
	wireguard := s.socket()
	stray := s.socket()
	s.up(wireguard, transporttest.Data(4, 1, 64)) // as after the runner's own restart
	s.up(stray, transporttest.Data(9, 1, 64))
	s.down(wireguard, transporttest.Data(3, 1, 64))
	s.exchange(wireguard, 3, 4)
	s.handshake(wireguard, 1, 2)

	for _, p := range [][]byte{
		[]byte("hello"), make([]byte, 148), transporttest.Data(9, 1, 64), transporttest.Data(2, 1<<63, 64),
		transporttest.Response(5, 1, transport.Key{}), transporttest.Cookie(1),
	} {
		_, _ = stray.Write(p)
	}
	s.up(stray, transporttest.Initiation(7, transport.Key{})) // it might be a restart
	s.down(wireguard, transporttest.Data(1, 2, 64))
	s.down(wireguard, transporttest.Initiation(8, transport.Key{}))
	s.exchange(wireguard, 1, 2)
}

type failing struct{ transport.ObfuscatedTransport }

var errBroken = errors.New("broken")

func (failing) Receive(func([][]byte)) error { return errBroken }
func (failing) Close() error                 { return nil }

func TestRunnerReportsABrokenTransport(t *testing.T) {
	runner, err := transport.NewLocalSocketRunner("", failing{})
	if err != nil {
		t.Fatal(err)
	}
	if err := runner.Run(); !errors.Is(err, errBroken) {
		t.Errorf("got %v", err)
	}
}
