package udpport

import (
	"net"
	"net/netip"
	"os"
	"testing"
	"time"

	"github.com/wgmux/wgmux/internal/testkit/testenv"
)

func TestAnOpenPortHearsNothingAndAClosedOneIsKnown(t *testing.T) {
	addr := netip.MustParseAddrPort(testenv.Must(testenv.FreeAddress()))
	socket := testenv.Must(net.ListenUDP("udp", net.UDPAddrFromAddrPort(addr)))
	defer socket.Close()
	if anywhere, everywhere := Bound(addr.Port()); !anywhere || everywhere || Closed(addr) {
		t.Errorf("bound anywhere is %v, and everywhere %v, or the port counts as closed", anywhere, everywhere)
	}
	testenv.Check(t, socket.SetDeadline(time.Now().Add(50*time.Millisecond)))
	if _, err := socket.Read(make([]byte, 1)); !os.IsTimeout(err) {
		t.Errorf("the port was sent something: %v", err)
	}
	socket.Close()
	if !Closed(addr) {
		t.Error("a closed port counts as open")
	}
}
