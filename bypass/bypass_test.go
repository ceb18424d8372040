package bypass

import (
	"errors"
	"net"
	"strings"
	"syscall"
	"testing"
)

func dial(hook Hook, network, address string) (net.Conn, error) {
	d := net.Dialer{Control: func(network, _ string, socket syscall.RawConn) error { return hook(network, socket) }}
	return d.Dial(network, address)
}

func TestJoinStopsAtTheFirstError(t *testing.T) {
	refused := errors.New("refused")
	calls := 0
	step := func(err error) Hook { return Func(func(uintptr) error { calls++; return err }) }
	_, err := dial(Join(step(nil), nil, step(refused), step(nil)), "udp", "127.0.0.1:9")
	if !errors.Is(err, refused) || calls != 2 {
		t.Errorf("got %v after %d calls, want %v after 2", err, calls, refused)
	}
}

func TestMissingInterfaceFailsTheDial(t *testing.T) {
	if _, err := dial(Interface("missing0"), "udp", "127.0.0.1:9"); err == nil || !strings.Contains(err.Error(), "missing0") {
		t.Errorf("got %v, want an error that names the interface", err)
	}
}

func TestMarkerForgetsClosedSockets(t *testing.T) {
	var m Marker
	const open = 5
	for i := range 500 {
		conn, err := dial(m.Hook(), "udp", "127.0.0.1:9")
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		if i >= open {
			conn.Close()
		}
	}
	if n := len(m.sockets); n < open || n > 2*open+16 {
		t.Errorf("holds %d sockets while %d are open", n, open)
	}
	if err := m.Set(0); err != nil {
		t.Errorf("no mark needs no privilege, but: %v", err)
	}
}
