package marker

import (
	"net"
	"syscall"
	"testing"
)

func TestMarkerForgetsClosedSockets(t *testing.T) {
	var m Marker
	d := net.Dialer{Control: func(network, _ string, socket syscall.RawConn) error { return m.Hook()(network, socket) }}
	const open = 5
	for i := range 500 {
		conn, err := d.Dial("udp", "127.0.0.1:9")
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
