package echotest

import (
	"net"
	"net/netip"
	"sync"
	"testing"
	"time"

	"github.com/wgmux/wgmux/internal/testkit/netlab"
	"github.com/wgmux/wgmux/internal/testkit/testenv"
)

// WritesDespiteICMP checks a way to write to a connected UDP socket that has
// worked. Nothing reads the socket, so every ICMP error meets a write.
func WritesDespiteICMP(t *testing.T, writer func(*net.UDPConn) func(datagram []byte) error) {
	lab := netlab.New(t, netlab.Options{})
	for _, host := range []string{netlab.Server4, netlab.Server6} {
		to := netip.AddrPortFrom(netip.MustParseAddr(host), 4000)
		var server, client *net.UDPConn
		lab.Server.Do(func() { server = testenv.Must(net.ListenUDP("udp", net.UDPAddrFromAddrPort(to))) })
		defer server.Close()
		lab.Client.Do(func() { client = testenv.Must(net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(to))) })
		defer client.Close()
		write := writer(client)
		cross := func(after any) {
			if err := write([]byte{1}); err != nil {
				t.Fatalf("to %s, after %+v: %v", host, after, err)
			}
			testenv.Check(t, server.SetReadDeadline(time.Now().Add(patience)))
			if _, err := server.Read(make([]byte, 1)); err != nil {
				t.Fatalf("to %s, after %+v, the datagram was lost: %v", host, after, err)
			}
		}
		cross("nothing") // which resolves the neighbours, so that errors come at once
		router := lab.Router(client.LocalAddr().(*net.UDPAddr).AddrPort(), to)
		kinds := netlab.ICMPErrors(to.Addr())
		for _, kind := range kinds {
			testenv.Check(t, router.Send(kind))
			cross(kind)
		}
		writeDuringFlood(t, router, kinds, write)
	}
}

// writeDuringFlood lets errors come between a write and its repetition.
func writeDuringFlood(t *testing.T, router *netlab.Router, kinds []netlab.ICMPError, write func([]byte) error) {
	const count = 20000
	var flood sync.WaitGroup
	defer flood.Wait()
	flood.Go(func() {
		for i := range count {
			if err := router.Send(kinds[i%len(kinds)]); err != nil {
				t.Errorf("send an error: %v", err)
				return
			}
		}
	})
	for range count {
		if err := write([]byte{1}); err != nil {
			t.Fatalf("during a flood of errors: %v", err)
		}
	}
}
