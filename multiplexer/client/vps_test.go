package client_test

import (
	"crypto/rand"
	"fmt"
	"net"
	"net/netip"

	"github.com/wgmux/wgmux/internal/config"
	"github.com/wgmux/wgmux/internal/config/link"
	"github.com/wgmux/wgmux/internal/testkit/testenv"
	"github.com/wgmux/wgmux/internal/wg/wgstack"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/relay"
)

// A vps is a relay, WireGuard, and an echo service at 10.99.0.1:7.
type vps struct {
	wgstack.Identity
	link      string
	env       *config.Env
	relay     *relay.Relay
	websocket config.Listener
	stop      func()
}

// startVPS serves one client, at 10.99.0.2. Its link has a veil that swallows
// everything, and then a WebSocket that works.
func startVPS(client transport.Key) *vps {
	v := &vps{Identity: wgstack.NewIdentity(1), env: new(config.Env)}
	rand.Read(v.env.Secret[:])
	wg, address, err := wgstack.NewServer(v.Identity, wgstack.Identity{Key: client, Addr: netip.MustParseAddr("10.99.0.2")})
	if err != nil {
		panic(err)
	}
	v.relay = relay.New(transport.UDP(address), relay.Options{ServerKey: v.Key, Secrets: v.env.Secrets()})
	deaf := testenv.Must(net.ListenPacket("udp", "127.0.0.1:0"))
	v.websocket = v.serve("ws")
	v.link = testenv.Must(link.Link{
		Via:       []string{fmt.Sprint("veil://", deaf.LocalAddr()), v.websocket.Name + "#websocket"},
		Secret:    v.env.Secret,
		ServerKey: v.Key,
	}.Encode())
	v.stop = func() {
		v.relay.Close()
		deaf.Close()
		wg.Close()
	}
	return v
}

// serve adds a listener, whose name is its URL.
func (v *vps) serve(scheme string) config.Listener {
	l := testenv.Must(v.env.Listen(scheme + "://" + testenv.Must(testenv.FreeAddress())))
	go func() { _ = v.relay.Serve(l.Listener) }() // until either is closed
	return l
}
