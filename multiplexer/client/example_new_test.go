package client_test

import (
	"golang.zx2c4.com/wireguard/device"
	"golang.zx2c4.com/wireguard/tun"

	"github.com/wgmux/wgmux/multiplexer/client"
	"github.com/wgmux/wgmux/transport"
)

// The least that an app needs. Making the interface takes privileges.
func ExampleNew() {
	var pasted string           // the link, from the user
	var publicKey transport.Key // the user's own, from transport.ParseKey

	link, err := client.ParseLink(pasted)
	if err != nil {
		panic(err)
	}
	c, err := client.New(link, client.Options{ClientKey: publicKey})
	if err != nil {
		panic(err)
	}
	defer c.Close()
	wg0, err := tun.CreateTUN("wg0", c.MTU())
	if err != nil {
		panic(err)
	}
	wg := device.NewDevice(wg0, c.Bind(), device.NewLogger(device.LogLevelError, ""))
	defer wg.Close()
	// Call IpcSet and Up, as usual. The peer is link.ServerKey, with any endpoint.
}
