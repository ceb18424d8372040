package udpio_test

import (
	"net"
	"net/netip"
	"syscall"
	"testing"
	"time"

	"github.com/wgmux/wgmux/internal/carrier/udpio"
	"github.com/wgmux/wgmux/internal/testkit/echotest"
	"github.com/wgmux/wgmux/internal/testkit/netlab"
	"github.com/wgmux/wgmux/internal/testkit/testenv"
)

func TestSendsDespiteICMP(t *testing.T) {
	echotest.WritesDespiteICMP(t, func(udp *net.UDPConn) func([]byte) error {
		conn := testenv.Must(udpio.New(udp))
		conn.IgnoreICMP()
		return func(datagram []byte) error {
			_, err := conn.Send(udpio.Peer{}, [][]byte{datagram})
			return err
		}
	})
}

func TestNoRouteIsNotFooledByICMP(t *testing.T) {
	lab := netlab.New(t, netlab.Options{})
	for _, host := range []string{netlab.Server4, netlab.Server6} {
		server := netip.AddrPortFrom(netip.MustParseAddr(host), 4000)
		var udp *net.UDPConn
		lab.Client.Do(func() { udp = testenv.Must(net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(server))) })
		defer udp.Close()
		router := lab.Router(udp.LocalAddr().(*net.UDPAddr).AddrPort(), server)
		lab.Client.FirstPing(host, time.Minute) // resolves the neighbours
		outside := lab.Record()
		for _, kind := range netlab.ICMPErrors(server.Addr()) {
			testenv.Check(t, router.Send(kind))
			if udpio.NoRoute(udp, syscall.ENETUNREACH) {
				t.Errorf("%+v was taken for a missing route to %s", kind, host)
			}
		}
		for _, p := range outside.Take() {
			if p.To == server {
				t.Fatalf("asking for the route sent %v", p)
			}
		}
		lab.Client.IP("route add throw %s", host)
		if !udpio.NoRoute(udp, syscall.ENETUNREACH) {
			t.Errorf("the missing route to %s was not noticed", host)
		}
	}
}
