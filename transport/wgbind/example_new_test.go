package wgbind_test

import (
	"context"
	"log"
	"net/netip"

	"golang.zx2c4.com/wireguard/device"
	"golang.zx2c4.com/wireguard/tun"

	"github.com/wgmux/wgmux/bypass"
	"github.com/wgmux/wgmux/lwo"
	"github.com/wgmux/wgmux/multiplexer"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/tcp"
	"github.com/wgmux/wgmux/transport/wgbind"
)

// The least that an app needs. Making the interface takes privileges.
func ExampleNew() {
	var clientKey, serverKey transport.Key // the public keys, from transport.ParseKey

	candidates := []transport.Candidate{
		lwo.V2("192.0.2.1:4000", serverKey),
		tcp.Candidate("192.0.2.1:4000"),
	}
	bind := wgbind.New(func(_ context.Context, _ netip.AddrPort, hook bypass.Hook) (transport.ObfuscatedTransport, error) {
		return multiplexer.New(candidates, multiplexer.Options{ClientKey: clientKey, Bypass: hook, WatchNetwork: true})
	}, wgbind.Options{})

	link, err := tun.CreateTUN("wg0", multiplexer.MTU(candidates, transport.DefaultPathMTU))
	if err != nil {
		log.Fatal(err)
	}
	wg := device.NewDevice(link, bind, device.NewLogger(device.LogLevelError, ""))
	defer wg.Close()
	// Configure wg as usual, with IpcSet. The peer needs an endpoint, but any will do.
}
