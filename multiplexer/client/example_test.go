package client_test

import (
	"crypto/ecdh"
	"crypto/rand"
	"fmt"
	"io"
	"net/netip"

	"golang.zx2c4.com/wireguard/device"
	"golang.zx2c4.com/wireguard/tun/netstack"

	"github.com/wgmux/wgmux/multiplexer/client"
	"github.com/wgmux/wgmux/transport"
)

// An app makes a tunnel of a link and a private key, without privileges.
func Example() {
	private, err := ecdh.X25519().GenerateKey(rand.Reader)
	if err != nil {
		panic(err)
	}
	publicKey := transport.Key(private.PublicKey().Bytes())
	vps := startVPS(publicKey) // on loopback; its first disguise is blocked
	defer vps.stop()

	link, err := client.ParseLink(vps.link)
	if err != nil {
		panic(err)
	}
	c, err := client.New(link, client.Options{ClientKey: publicKey})
	if err != nil {
		panic(err)
	}
	defer c.Close()

	// The rest is wireguard-go as usual. The endpoint only names the peer.
	wg0, stack, err := netstack.CreateNetTUN([]netip.Addr{netip.MustParseAddr("10.99.0.2")}, nil, c.MTU())
	if err != nil {
		panic(err)
	}
	wg := device.NewDevice(wg0, c.Bind(), device.NewLogger(device.LogLevelSilent, ""))
	defer wg.Close()
	const config = "private_key=%x\npublic_key=%x\nallowed_ip=0.0.0.0/0\nendpoint=192.0.2.1:51820\n"
	if err := wg.IpcSet(fmt.Sprintf(config, private.Bytes(), link.ServerKey[:])); err != nil {
		panic(err)
	}
	if err := wg.Up(); err != nil {
		panic(err)
	}

	echo, err := stack.Dial("tcp", "10.99.0.1:7")
	if err != nil {
		panic(err)
	}
	defer echo.Close()
	fmt.Fprint(echo, "hello")
	reply, _ := io.ReadAll(io.LimitReader(echo, 5))
	fmt.Printf("%s, over %s\n", reply, c.Status().Selected)
	// Output: hello, over websocket
}
