package relay_test

import (
	"net"
	"net/netip"
	"testing"
	"time"

	"github.com/wgmux/wgmux/internal/session/control"
	"github.com/wgmux/wgmux/internal/testkit/testenv"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/relay"
	"github.com/wgmux/wgmux/transport/transporttest"
)

// sourceAfterStart returns where WireGuard hears a client from, once a new relay has its join.
func sourceAfterStart(t *testing.T, anchor netip.AddrPort) netip.AddrPort {
	wireguard, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	testenv.Check(t, err)
	defer wireguard.Close()
	testenv.Check(t, wireguard.SetDeadline(time.Now().Add(30*time.Second)))
	r := relay.New(transport.UDP(wireguard.LocalAddr().String()), relay.Options{Secrets: []transport.Secret{secret}})
	defer r.Close()
	l, err := transport.ListenUDP("127.0.0.1:0")
	testenv.Check(t, err)
	go func() { _ = r.Serve(l) }()

	client, err := net.Dial("udp", l.Addr().String())
	testenv.Check(t, err)
	defer client.Close()
	_, err = client.Write(box.Seal(control.Message{
		Kind: control.Join, Seq: 1, Handshake: transporttest.Initiation(1, serverKey),
		Capabilities: control.Measuring, Anchor: control.NewAnchor(anchor),
	}, 0))
	testenv.Check(t, err)
	_, from, err := wireguard.ReadFromUDPAddrPort(make([]byte, 200))
	testenv.Check(t, err)
	return from
}

func TestARestartedRelayTakesTheOldSource(t *testing.T) {
	old := netip.AddrPortFrom(sourceAfterStart(t, netip.AddrPort{}).Addr(), 61234) // which Linux gives to nobody
	if got := sourceAfterStart(t, old); got != old {
		t.Errorf("WireGuard heard from %v, and then from %v", old, got)
	}
	localhost := netip.MustParseAddr("127.0.0.1")
	for _, services := range []netip.AddrPort{netip.AddrPortFrom(old.Addr(), 5353), netip.AddrPortFrom(localhost, old.Port())} {
		if got := sourceAfterStart(t, services); got == services {
			t.Errorf("a client chose the source %v", got)
		}
	}
}
