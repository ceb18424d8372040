//go:build !plainudp

package udpio

import (
	"net"
	"testing"
	"time"
)

func TestGroupSharesPeersButNotItsPort(t *testing.T) {
	for _, address := range []string{"127.0.0.1:0", ":0"} {
		group, err := ListenGroup(address, 3)
		if err != nil || len(group) != 3 {
			t.Fatalf("%d sockets, %v", len(group), err)
		}
		if _, err := ListenGroup(group[0].LocalAddr().String(), 3); err == nil {
			t.Error("a second group took the same port")
		}
		const peers = 100
		readBy := make(chan int, peers)
		for i, conn := range group {
			defer conn.Close()
			go func() { _ = conn.Receive(func(Peer, [][]byte) { readBy <- i }) }()
		}
		used := map[int]bool{}
		for range peers {
			peer, err := net.DialUDP("udp", nil, &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1), Port: int(group[0].LocalAddr().Port())})
			if err != nil {
				t.Fatal(err)
			}
			_, _ = peer.Write([]byte{1}) // a failure shows below
			peer.Close()
			select {
			case i := <-readBy:
				used[i] = true
			case <-time.After(time.Minute):
				t.Fatal("a datagram was lost")
			}
		}
		if len(used) != len(group) {
			t.Errorf("%s: only sockets %v were used", address, used)
		}
	}
}
