package wgbind_test

import (
	"context"
	"crypto/ecdh"
	"crypto/rand"
	"fmt"
	"io"
	"log/slog"
	"net/netip"
	"sync/atomic"

	"golang.zx2c4.com/wireguard/device"
	"golang.zx2c4.com/wireguard/tun/netstack"

	"github.com/wgmux/wgmux/bypass"
	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/lwo"
	"github.com/wgmux/wgmux/multiplexer"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/tcp"
	"github.com/wgmux/wgmux/transport/wgbind"
)

// An app embeds a tunnel, keeps its sockets out of it, and drives a kill switch.
func Example() {
	private, err := ecdh.X25519().GenerateKey(rand.Reader)
	if err != nil {
		panic(err)
	}
	clientKey := transport.Key(private.PublicKey().Bytes())
	server := startServer(clientKey) // on loopback; its TCP port swallows everything
	defer server.stop()

	// On Android this would call VpnService.protect.
	var protected atomic.Int32
	protect := bypass.Func(func(uintptr) error {
		protected.Add(1)
		return nil
	})
	// On Linux this could be the Allow method of an nftables.KillSwitch.
	changes := make(chan []firewall.Endpoint, 16)
	allow := firewall.Hook(func(endpoints []firewall.Endpoint) error {
		changes <- endpoints
		return nil
	})

	candidates := []transport.Candidate{
		tcp.Candidate(server.tcpAddress),
		lwo.V2(server.lwoAddress, server.key),
	}
	bind := wgbind.New(func(_ context.Context, _ netip.AddrPort, hook bypass.Hook) (transport.ObfuscatedTransport, error) {
		return multiplexer.New(candidates, multiplexer.Options{
			ClientKey: clientKey,
			ServerKey: server.key,
			Bypass:    bypass.Join(hook, protect),
			Firewall:  allow,
		})
	}, wgbind.Options{Logger: slog.Default()})

	// The rest is wireguard-go as usual. With privileges, use tun.CreateTUN.
	link, stack, err := netstack.CreateNetTUN([]netip.Addr{netip.MustParseAddr("10.99.0.2")}, nil, multiplexer.MTU(candidates, 0))
	if err != nil {
		panic(err)
	}
	wg := device.NewDevice(link, bind, device.NewLogger(device.LogLevelSilent, ""))
	defer wg.Close()
	// The peer needs an endpoint, but that only names it, and is never dialled.
	const config = "private_key=%x\npublic_key=%x\nallowed_ip=0.0.0.0/0\nendpoint=192.0.2.1:51820\n"
	if err := wg.IpcSet(fmt.Sprintf(config, private.Bytes(), server.key[:])); err != nil {
		panic(err)
	}
	if err := wg.Up(); err != nil {
		panic(err)
	}

	echo, err := stack.Dial("tcp", "10.99.0.1:7")
	if err != nil {
		panic(err)
	}
	fmt.Fprint(echo, "hello")
	reply, _ := io.ReadAll(io.LimitReader(echo, 5))
	echo.Close()

	fmt.Printf("echo: %s\n", reply)
	fmt.Println("the MTU:", multiplexer.MTU(candidates, 0))
	fmt.Println("sockets protected:", protected.Load())
	fmt.Println("endpoints allowed in the race:", len(<-changes))
	for _, e := range <-changes {
		fmt.Println("allowed after it:", e.Addr.Addr(), e.Protocol)
	}
	// Output:
	// echo: hello
	// the MTU: 1408
	// sockets protected: 2
	// endpoints allowed in the race: 2
	// allowed after it: 127.0.0.1 udp
}
