package relay_test

import (
	"net"
	"net/netip"
	"testing"
	"time"

	"github.com/wgmux/wgmux/internal/testkit/testenv"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/relay"
	"github.com/wgmux/wgmux/transport/transporttest"
)

func TestClientsReachWireGuardFromAddressesOfTheirOwn(t *testing.T) {
	wireguard, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	testenv.Check(t, err)
	defer wireguard.Close()
	testenv.Check(t, wireguard.SetDeadline(time.Now().Add(30*time.Second)))
	r := relay.New(transport.UDP(wireguard.LocalAddr().String()), relay.Options{})
	defer r.Close()
	l, err := transport.ListenUDP("127.0.0.1:0")
	testenv.Check(t, err)
	go func() { _ = r.Serve(l) }()

	sources := map[netip.Addr]bool{}
	for range 10 {
		client, err := net.Dial("udp", l.Addr().String())
		testenv.Check(t, err)
		defer client.Close()
		_, err = client.Write(transporttest.Data(1, 1, 32))
		testenv.Check(t, err)
		_, from, err := wireguard.ReadFromUDPAddrPort(make([]byte, 32))
		testenv.Check(t, err)
		sources[from.Addr()] = true
	}
	if len(sources) < 9 { // they are random
		t.Errorf("ten clients came from %v", sources)
	}
}
