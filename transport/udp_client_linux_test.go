package transport_test

import (
	"errors"
	"net"
	"syscall"
	"testing"
	"time"

	"github.com/wgmux/wgmux/internal/testkit/testenv"
	"github.com/wgmux/wgmux/transport"
)

// patience only turns a hang into a failure.
const patience = time.Minute

// A udpPath is a client, with the test as its server. Its Receive waits in each
// delivery until the next answer, so the test chooses which call meets an error.
type udpPath struct {
	transport.ObfuscatedTransport
	t         *testing.T
	server    net.PacketConn
	client    net.Addr
	resume    chan struct{}
	delivered chan struct{}
	ended     chan error
}

// newUDPPath returns a path that the server has not answered yet.
func newUDPPath(t *testing.T, server net.PacketConn) *udpPath {
	p := &udpPath{
		ObfuscatedTransport: testenv.Must(transport.UDP(server.LocalAddr().String()).Connect(t.Context(), nil)),
		t:                   t,
		server:              server,
		resume:              make(chan struct{}, 1),
		delivered:           make(chan struct{}, 1),
		ended:               make(chan error, 1),
	}
	t.Cleanup(func() {
		p.Close()
		p.server.Close()
		close(p.resume)
	})
	p.reachServer(1)
	go func() {
		<-p.resume
		p.ended <- p.Receive(func([][]byte) {
			p.delivered <- struct{}{}
			<-p.resume
		})
	}()
	return p
}

func (p *udpPath) send(size int) error { return p.Send([][]byte{make([]byte, size)}) }

// reachServer wants a datagram of this size to arrive, and skips earlier ones.
func (p *udpPath) reachServer(size int) {
	p.t.Helper()
	testenv.Check(p.t, p.send(size))
	testenv.Check(p.t, p.server.SetReadDeadline(time.Now().Add(patience)))
	for {
		n, from, err := p.server.ReadFrom(make([]byte, 2048))
		testenv.Check(p.t, err)
		if n == size {
			p.client = from
			return
		}
	}
}

// answer has the server send a datagram. It returns nil once that is
// delivered, or else the error that ended Receive.
func (p *udpPath) answer() error {
	p.t.Helper()
	testenv.Must(p.server.WriteTo([]byte{1}, p.client))
	p.resume <- struct{}{}
	return p.outcome()
}

func (p *udpPath) outcome() error {
	p.t.Helper()
	select {
	case <-p.delivered:
	case err := <-p.ended:
		return err
	case <-time.After(patience):
		p.t.Fatal("gave up waiting for Receive")
	}
	return nil
}

// restartServer has one datagram meet a closed port.
func (p *udpPath) restartServer() {
	p.t.Helper()
	p.server.Close()
	testenv.Check(p.t, p.send(1))
	p.server = testenv.Must(net.ListenPacket("udp", p.server.LocalAddr().String()))
}

func TestClosedPortDoesNotEndAPathThatHasWorked(t *testing.T) {
	p := newUDPPath(t, testenv.Must(net.ListenPacket("udp", "127.0.0.1:0")))
	testenv.Check(t, p.answer())

	p.restartServer()
	if err := p.answer(); err != nil {
		t.Fatalf("Receive: %v", err)
	}
	p.restartServer()
	if err := p.send(1); err != nil {
		t.Fatalf("Send: %v", err)
	}
	p.reachServer(2)
}

func TestClosedPortEndsAnAttempt(t *testing.T) {
	p := newUDPPath(t, testenv.Must(net.ListenPacket("udp", "127.0.0.1:0")))
	p.server.Close()
	testenv.Check(t, p.send(1))
	p.resume <- struct{}{}
	if err := p.outcome(); !errors.Is(err, syscall.ECONNREFUSED) {
		t.Errorf("got %v, want a refusal", err)
	}
}
