package relay

import (
	"context"
	"net"
	"net/netip"
	"time"

	"github.com/wgmux/wgmux/bypass"
	"github.com/wgmux/wgmux/internal/session/control"
	"github.com/wgmux/wgmux/transport"
)

// anchorsFor is how long after its start a relay gives a session its old source,
// to which WireGuard is still sending. Later, that would let a replayed join draw
// WireGuard's packets for a client that has left, and so an answer.
const anchorsFor = time.Minute

// A socket leads to WireGuard.
type socket struct {
	upstream transport.ObfuscatedTransport
	anchor   control.Anchor // zero if its source is unknown
}

func connect(wireguard transport.Candidate, hook bypass.Hook) (s socket, err error) {
	to, _ := netip.ParseAddrPort(wireguard.Address) // Serve has checked it
	d := wireguard.Dialer(to, hook)
	d.Handshake = func(_ context.Context, conn net.Conn) error {
		if local, ok := conn.LocalAddr().(*net.UDPAddr); ok {
			s.anchor = control.NewAnchor(local.AddrPort())
		}
		return nil
	}
	s.upstream, err = wireguard.Dial(context.Background(), d)
	return s, err
}
