package errno

import (
	"net"
	"syscall"
	"testing"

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
