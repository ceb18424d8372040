package udpio

import (
	"bytes"
	"math/rand/v2"
	"net"
	"slices"
	"testing"
	"time"
)

type arrival struct {
	from   Peer
	packet []byte
}

func listen(t *testing.T, address string) (*Conn, <-chan arrival) {
	c, err := Listen(address)
	if err != nil {
		t.Skipf("cannot listen on %s: %v", address, err)
	}
	return c, receive(t, c)
}

func dial(t *testing.T, address string) (*Conn, <-chan arrival) {
	udp, err := net.Dial("udp", address)
	if err != nil {
		t.Skipf("cannot reach %s: %v", address, err)
	}
	c, err := New(udp.(*net.UDPConn))
	if err != nil {
		t.Fatal(err)
	}
	return c, receive(t, c)
}

func receive(t *testing.T, c *Conn) <-chan arrival {
	t.Cleanup(func() { c.Close() })
	arrivals := make(chan arrival, 1024)
	go func() {
		_ = c.Receive(func(from Peer, packets [][]byte) {
			for _, p := range packets {
				arrivals <- arrival{from, bytes.Clone(p)}
			}
		})
	}()
	return arrivals
}

// cross returns the sender as the receiver saw it.
func cross(t *testing.T, from *Conn, to Peer, arrivals <-chan arrival, packets [][]byte) (sender Peer) {
	t.Helper()
	if dropped, err := from.Send(to, slices.Clone(packets)); dropped > 0 || err != nil {
		t.Fatalf("Send dropped %d: %v", dropped, err)
	}
	for i, want := range packets {
		select {
		case got := <-arrivals:
			if sender = got.from; !bytes.Equal(got.packet, want) {
				t.Fatalf("packet %d has %d bytes, want %d, or differs", i, len(got.packet), len(want))
			}
		case <-time.After(20 * time.Second):
			t.Fatalf("packet %d of %d did not arrive", i, len(packets))
		}
	}
	return sender
}

// randomBatch has runs of equal sizes, some of them neighbours in memory. It
// fits the default socket buffer of a user without privilege.
func randomBatch(random *rand.Rand) (packets [][]byte) {
	for total := 0; total < 40000 && len(packets) < 70; {
		size, n := []int{0, 1, 32, 96, 1452, 9000}[random.IntN(6)], 1+random.IntN(3)*random.IntN(35)
		n = min(n, 1+50000/(size+1))
		memory := make([]byte, size*n)
		for i := range memory {
			memory[i] = byte(random.Uint32())
		}
		for i := range n {
			p := memory[i*size:][:size]
			if random.IntN(4) == 0 {
				p = bytes.Clone(p)
			}
			packets, total = append(packets, p), total+size
		}
	}
	return packets
}

func TestBatchesKeepTheirBoundariesAndOrder(t *testing.T) {
	for _, address := range []string{"127.0.0.1:0", "[::1]:0"} {
		t.Run(address, func(t *testing.T) {
			server, atServer := listen(t, address)
			client, atClient := dial(t, server.LocalAddr().String())
			random := rand.New(rand.NewPCG(1, 2))
			for range 100 {
				peer := cross(t, client, Peer{}, atServer, randomBatch(random))
				if peer.Addr != client.LocalAddr() {
					t.Fatalf("from %v, want %v", peer.Addr, client.LocalAddr())
				}
				cross(t, server, peer, atClient, randomBatch(random))
			}
		})
	}
}

func TestOversizeDatagramIsDroppedAlone(t *testing.T) {
	server, arrivals := listen(t, "127.0.0.1:0")
	client, _ := dial(t, server.LocalAddr().String())
	if dropped, err := client.Send(Peer{}, [][]byte{make([]byte, 66000)}); dropped != 1 || err != nil {
		t.Errorf("dropped %d: %v", dropped, err)
	}
	cross(t, client, Peer{}, arrivals, [][]byte{{1}})
}
