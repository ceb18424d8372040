package veil

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/wgmux/wgmux/internal/wg/wire"
	"github.com/wgmux/wgmux/transport"
)

// A random header passes for data once in 2^28 tries. So that these tests
// do not flake, the padding is fixed too.
func seededEnds(t *testing.T, secret transport.Secret) (client, server *codec) {
	client, server = ends(t, secret)
	client.padding.stream = rand.NewChaCha8([32]byte{1})
	server.padding.stream = rand.NewChaCha8([32]byte{2})
	return client, server
}

func TestRandomDatagrams(t *testing.T) {
	_, server := seededEnds(t, secret)
	random := rand.NewChaCha8([32]byte{3})
	for i := range 200_000 {
		datagram := make([]byte, i%300)
		_, _ = random.Read(datagram)
		if p := server.decode(datagram); p != nil {
			t.Fatalf("random datagram %d decoded to %x", i, p)
		}
	}
}

func TestForeignDatagrams(t *testing.T) {
	for name, message := range kinds {
		client, server := seededEnds(t, secret)
		stranger, _ := seededEnds(t, transport.Secret{1})
		for i := range uint64(100) {
			p := message(i)
			if client.decodeOne(client.encodeOne(p)) != nil || server.decodeOne(server.encodeOne(p)) != nil {
				t.Fatalf("%s: accepted when reflected", name)
			}
			if server.decodeOne(stranger.encodeOne(p)) != nil {
				t.Fatalf("%s: accepted under a wrong secret", name)
			}
			if server.decodeOne(p) != nil {
				t.Fatalf("%s: accepted in the clear", name)
			}
		}
	}
}

func TestTruncatedAndExtended(t *testing.T) {
	for name, message := range kinds {
		client, server := seededEnds(t, secret)
		datagram := client.encodeOne(message(1))
		longer := append(bytes.Clone(datagram), make([]byte, 300)...)
		for size := range longer {
			if accepted := server.decodeOne(longer[:size]) != nil; accepted != (size == len(datagram)) {
				t.Errorf("%s of %d bytes, given as %d: accepted is %v", name, len(datagram), size, accepted)
			}
		}
	}
}

// Only two alterations get through, both to data and past its header. One to
// WireGuard's ciphertext is passed on, for WireGuard to reject. One to the
// padding has no effect.
func TestEveryBitAltered(t *testing.T) {
	for name, message := range kinds {
		client, server := seededEnds(t, secret)
		p := message(1)
		datagram := client.encodeOne(p)
		for bit := range 8 * len(datagram) {
			at := bit / 8
			flip := byte(1) << (bit % 8)
			var want []byte
			if wire.Classify(p) == wire.Data && at >= headerSize {
				want = bytes.Clone(p)
				if at < len(p) {
					want[at] ^= flip
				}
			}
			altered := bytes.Clone(datagram)
			altered[at] ^= flip
			if got := server.decodeOne(altered); !bytes.Equal(got, want) {
				t.Fatalf("%s with byte %d altered decoded to\n%x, want\n%x", name, at, got, want)
			}
		}
	}
}

// A client holds the keys, and must not crash the relay with them.
func TestPaddingLongerThanThePacket(t *testing.T) {
	client, server := ends(t, secret)
	keys := client.encoder.keys
	data := kinds["small data"](1)
	client.maskData(data, len(data)-wire.KeepaliveSize+1)

	sealed := make([]byte, headerSize)
	sealed[1] = wire.CookieSize + 1
	keys.header.Encrypt(sealed, sealed)
	sealed = keys.seal.Seal(sealed, new(nonce).of(sealed), kinds["cookie"](1), nil)

	for _, datagram := range [][]byte{data, sealed} {
		if p := server.decodeOne(datagram); p != nil {
			t.Errorf("decoded to %x", p)
		}
	}
}
