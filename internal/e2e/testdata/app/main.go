// App stands for a third party's program. Given the files of a link and of a
// private key, it joins its standard input and output to a TCP connection
// through the tunnel, and at the end names the disguise on standard error.
package main

import (
	"crypto/ecdh"
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"net/netip"
	"os"

	"golang.zx2c4.com/wireguard/device"
	"golang.zx2c4.com/wireguard/tun/netstack"

	"github.com/wgmux/wgmux/multiplexer/client"
)

func main() {
	pasted := string(must(os.ReadFile(os.Args[1])))
	key := must(base64.StdEncoding.DecodeString(string(must(os.ReadFile(os.Args[2])))))
	private := must(ecdh.X25519().NewPrivateKey(key))

	link := must(client.ParseLink(pasted))
	c := must(client.New(link, client.Options{ClientKey: [32]byte(private.PublicKey().Bytes())}))
	defer c.Close()
	wg0, stack, err := netstack.CreateNetTUN([]netip.Addr{netip.MustParseAddr("10.99.0.2")}, nil, c.MTU())
	check(err)
	wg := device.NewDevice(wg0, c.Bind(), device.NewLogger(device.LogLevelSilent, ""))
	defer wg.Close()
	const config = "private_key=%x\npublic_key=%x\nallowed_ip=0.0.0.0/0\nendpoint=192.0.2.1:1\n"
	check(wg.IpcSet(fmt.Sprintf(config, key, link.ServerKey[:])))
	check(wg.Up())

	conn := must(stack.DialTCPAddrPort(netip.MustParseAddrPort("10.99.0.1:7")))
	go func() {
		must(io.Copy(conn, os.Stdin))
		check(conn.CloseWrite())
	}()
	must(io.Copy(os.Stdout, conn))
	fmt.Fprintln(os.Stderr, "over", c.Status().Selected)
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
