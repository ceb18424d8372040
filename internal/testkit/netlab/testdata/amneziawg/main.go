// Amneziapeer is an amneziawg-go device on a userspace network stack, with an
// echo service on TCP port 7. Its arguments are its address in the tunnel, and
// its settings as the control socket takes them. It prints its UDP port, and then
// obeys lines on standard input:
//
//	rekey  drop the session keys, and send an initiation
//	load   want a cookie from now on, as a flooded device does
package main

import (
	"bufio"
	"fmt"
	"io"
	"log"
	"net"
	"net/netip"
	"os"
	"reflect"
	"regexp"
	"sync/atomic"
	"time"

	"github.com/amnezia-vpn/amneziawg-go/conn"
	"github.com/amnezia-vpn/amneziawg-go/device"
	"github.com/amnezia-vpn/amneziawg-go/tun/netstack"
)

func main() {
	tun, stack, err := netstack.CreateNetTUN([]netip.Addr{netip.MustParseAddr(os.Args[1])}, nil, 1400)
	check(err)
	d := device.NewDevice(tun, conn.NewDefaultBind(), device.NewLogger(device.LogLevelSilent, ""))
	check(d.IpcSet(os.Args[2]))
	check(d.Up())
	listener, err := stack.ListenTCP(&net.TCPAddr{Port: 7})
	check(err)
	go echo(listener)

	var key device.NoisePublicKey
	check(key.FromHex(setting(d, "public_key")))
	peer := d.LookupPeer(key)
	fmt.Println(setting(d, "listen_port"))
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		switch lines.Text() {
		case "rekey":
			peer.ExpireCurrentKeypairs()
			check(peer.SendHandshakeInitiation(false))
		case "load":
			until := reflect.ValueOf(d).Elem().FieldByName("rate").FieldByName("underLoadUntil")
			(*atomic.Int64)(until.Addr().UnsafePointer()).Store(time.Now().Add(time.Hour).UnixNano())
		}
		fmt.Println("done")
	}
}

func setting(d *device.Device, key string) string {
	all, err := d.IpcGet()
	check(err)
	return regexp.MustCompile(key + `=(\w+)`).FindStringSubmatch(all)[1]
}

func echo(listener net.Listener) {
	for {
		c, err := listener.Accept()
		check(err)
		go io.Copy(c, c)
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
