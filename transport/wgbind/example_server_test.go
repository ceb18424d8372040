package wgbind_test

import (
	"net"
	"net/netip"

	"github.com/wgmux/wgmux/internal/wg/wgstack"
	"github.com/wgmux/wgmux/lwo"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/relay"
)

// An exampleServer stands for the app's VPS: a relay, WireGuard, and an echo
// service at 10.99.0.1:7.
type exampleServer struct {
	key                    transport.Key
	tcpAddress, lwoAddress string
	stop                   func()
}

func startServer(client transport.Key) exampleServer {
	id := wgstack.NewIdentity(1)
	wg, address, err := wgstack.NewServer(id, wgstack.Identity{Key: client, Addr: netip.MustParseAddr("10.99.0.2")})
	if err != nil {
		panic(err)
	}
	deaf, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		panic(err)
	}
	l, err := lwo.ListenV2("127.0.0.1:0", id.Key)
	if err != nil {
		panic(err)
	}
	r := relay.New(transport.UDP(address), relay.Options{ServerKey: id.Key})
	go func() { _ = r.Serve(l) }() // until Close
	return exampleServer{id.Key, deaf.Addr().String(), l.Addr().String(), func() {
		r.Close()
		deaf.Close()
		wg.Close()
	}}
}
