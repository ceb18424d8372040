package lwo

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/wgmux/wgmux/internal/wg/wire"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/transporttest"
)

var (
	serverKey = transport.Key([]byte("the public key of a test server."))
	clientKey = transport.Key([]byte("A client has another public key!"))
)

func ends(version int, serverKey, clientKey transport.Key) (client, server transport.Codec) {
	clientEnd, serverEnd := V1Codecs(serverKey, clientKey)
	if version == 2 {
		clientEnd, serverEnd = V2Codecs(serverKey)
	}
	client, _ = clientEnd(nil)
	server, _ = serverEnd(nil)
	if user, ok := server.(transport.ClientKeyUser); ok {
		user.SetClientKey(clientKey)
	}
	return client, server
}

// apply runs Encode or Decode on copies of packets.
func apply(step func(*transport.Batch), packets ...[]byte) [][]byte {
	var b transport.Batch
	for _, p := range packets {
		b.Packets = append(b.Packets, bytes.Clone(p))
	}
	step(&b)
	return b.Packets
}

func expect(t *testing.T, what string, got, want [][]byte) {
	t.Helper()
	if !slices.EqualFunc(got, want, bytes.Equal) {
		t.Errorf("%s\n%x, want\n%x", what, got, want)
	}
}

func everyKind() [][]byte {
	return [][]byte{
		transporttest.Initiation(1, serverKey), transporttest.Response(2, 1, clientKey), transporttest.Cookie(1),
		transporttest.Data(1, 0, 32), transporttest.Data(1, 1, 1452), transporttest.Data(1, 1<<63, 200),
	}
}

func TestConformanceV1(t *testing.T) {
	transporttest.Run(t, transporttest.Subject{
		Listen:    func(address string) (transport.Listener, error) { return ListenV1(address, serverKey) },
		Candidate: func(address string) transport.Candidate { return V1(address, serverKey, clientKey) },
		ClientKey: clientKey,
	})
}

func TestConformanceV2(t *testing.T) {
	transporttest.Run(t, transporttest.Subject{
		Listen:    func(address string) (transport.Listener, error) { return ListenV2(address, serverKey) },
		Candidate: func(address string) transport.Candidate { return V2(address, serverKey) },
	})
}

// Kernels stop and resume around handshakes and junk, wherever those are.
func TestMixedBatchesKeepOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	kinds := everyKind()
	for version := 1; version <= 2; version++ {
		client, server := ends(version, serverKey, clientKey)
		for range 100 {
			var sent, want [][]byte
			rarity := 1 + random.IntN(200)
			for i := range random.IntN(300) {
				p := transporttest.Data(1, uint64(i), 32+random.IntN(64))
				if random.IntN(rarity) == 0 {
					p = kinds[random.IntN(len(kinds))]
				}
				if random.IntN(rarity) == 0 {
					sent = append(sent, make([]byte, random.IntN(200)))
				}
				sent = append(sent, p)
				want = append(want, p)
			}
			expect(t, "up", apply(server.Decode, apply(client.Encode, sent...)...), want)
			expect(t, "down", apply(client.Decode, apply(server.Encode, sent...)...), want)
		}
	}
}

func TestListenersIgnorePlainWireGuard(t *testing.T) {
	packets := everyKind()
	for version, want := range map[int][][]byte{1: nil, 2: {packets[2]}} {
		client, server := ends(version, serverKey, clientKey)
		expect(t, "the server decodes", apply(server.Decode, packets...), want)
		expect(t, "the client decodes", apply(client.Decode, packets...), packets)
	}
}

func TestWrongKey(t *testing.T) {
	for version := 1; version <= 2; version++ {
		client, _ := ends(version, clientKey, clientKey)
		_, server := ends(version, serverKey, clientKey)
		masked := slices.Delete(everyKind(), 2, 3) // version 2 sends a cookie plain
		expect(t, "decoded", apply(server.Decode, apply(client.Encode, masked...)...), nil)
	}
}

func TestV1ServerNeedsTheClientKey(t *testing.T) {
	clientEnd, serverEnd := V1Codecs(serverKey, clientKey)
	client, _ := clientEnd(nil)
	server, _ := serverEnd(nil)
	packets := everyKind()
	expect(t, "with no key, sent", apply(server.Encode, packets...), nil)
	server.(transport.ClientKeyUser).SetClientKey(serverKey)
	expect(t, "with a wrong key, delivered", apply(client.Decode, apply(server.Encode, packets...)...), nil)
	server.(transport.ClientKeyUser).SetClientKey(clientKey)
	expect(t, "with the key, delivered", apply(client.Decode, apply(server.Encode, packets...)...), packets)
}

func TestV1MarkerIsFresh(t *testing.T) {
	client, _ := ends(1, serverKey, clientKey)
	for _, size := range []int{1, 7, 128, 300} {
		var markers []byte
		for len(markers) < 10_000 {
			for _, p := range apply(client.Encode, slices.Repeat([][]byte{transporttest.Data(1, 1, 32)}, size)...) {
				markers = append(markers, p[1])
			}
		}
		// Twelve markers are 84 random bits, which do not come twice.
		seen := map[[12]byte]bool{}
		for ; len(markers) >= 12; markers = markers[1:] {
			run := [12]byte(markers)
			if run[0] < 0x80 || seen[run] {
				t.Fatalf("in batches of %d, markers %x lack the top bit or came before", size, run)
			}
			seen[run] = true
		}
	}
}

func TestNoAllocation(t *testing.T) {
	for version := 1; version <= 2; version++ {
		client, server := ends(version, serverKey, clientKey)
		packets := everyKind()
		var b transport.Batch
		allocations := testing.AllocsPerRun(100, func() {
			b.Reset(packets)
			client.Encode(&b)
			server.Decode(&b)
		})
		if allocations != 0 || len(b.Packets) != len(packets) {
			t.Errorf("version %d: %v allocations, and %d of %d packets", version, allocations, len(b.Packets), len(packets))
		}
	}
}

func FuzzV1(f *testing.F) { fuzz(f, 1) }
func FuzzV2(f *testing.F) { fuzz(f, 2) }

func fuzz(f *testing.F, version int) {
	for _, v := range readVectors(f) {
		if v.Version == version {
			f.Add([]byte(v.Key), []byte(v.Wire))
			f.Add([]byte(v.Key), []byte(v.Plain))
		}
	}
	f.Fuzz(func(t *testing.T, rawKey, input []byte) {
		var key transport.Key
		copy(key[:], rawKey)
		client, server := ends(version, key, key)
		for _, p := range append(apply(server.Decode, input), apply(client.Decode, input)...) {
			if wire.Classify(p) == wire.Junk {
				t.Errorf("decoded to junk: %x", p)
			}
		}
		encoded := apply(client.Encode, input)
		if wire.Classify(input) == wire.Junk {
			expect(t, "junk was sent as", encoded, [][]byte{input})
		} else {
			expect(t, "a round trip gave", apply(server.Decode, encoded...), [][]byte{input})
		}
	})
}
