package errno

import (
	"errors"
	"net"
	"syscall"
	"testing"
	"time"

	"github.com/wgmux/wgmux/internal/testkit/testenv"
)

// These tests use real sockets, and also run under Wine.

func TestRefusedAndTaken(t *testing.T) {
	listener := testenv.Must(net.Listen("tcp4", "127.0.0.1:0"))
	address := listener.Addr().String()
	if _, err := net.Listen("tcp4", address); !Is(err, syscall.EADDRINUSE) {
		t.Errorf("a taken port: %v", err)
	}
	listener.Close()
	if _, err := net.Dial("tcp4", address); !Is(err, syscall.ECONNREFUSED) || Denied(err) {
		t.Errorf("a closed port: %v", err)
	}
}

func TestReset(t *testing.T) {
	listener := testenv.Must(net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}))
	defer listener.Close()
	client := testenv.Must(net.Dial("tcp4", listener.Addr().String()))
	defer client.Close()
	server := testenv.Must(listener.AcceptTCP())
	testenv.Check(t, errors.Join(server.SetLinger(0), server.Close(), client.SetDeadline(time.Now().Add(time.Minute))))
	if _, err := client.Read(make([]byte, 1)); !Is(err, syscall.ECONNRESET) {
		t.Error(err)
	}
}

func TestTooLarge(t *testing.T) {
	socket := testenv.Must(net.ListenPacket("udp4", "127.0.0.1:0"))
	defer socket.Close()
	if _, err := socket.WriteTo(make([]byte, 1<<16), socket.LocalAddr()); !Is(err, syscall.EMSGSIZE) {
		t.Errorf("a write: %v", err)
	}
	testenv.Must(socket.WriteTo([]byte("long"), socket.LocalAddr()))
	if _, _, err := socket.ReadFrom(make([]byte, 1)); err != nil && !Is(err, syscall.EMSGSIZE) { // Unix only cuts it
		t.Errorf("a read: %v", err)
	}
}

func TestOtherErrorsHaveNoNumber(t *testing.T) {
	if Of(nil) != 0 || Of(net.ErrClosed) != 0 {
		t.Errorf("got %v and %v", Of(nil), Of(net.ErrClosed))
	}
}
