package control

import (
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"

	"golang.org/x/crypto/chacha20poly1305"

	"github.com/wgmux/wgmux/internal/wg/wire"
	"github.com/wgmux/wgmux/transport"
)

// MaxSize leaves a transport 112 bytes on the smallest IPv6 path.
const MaxSize = 1120

const (
	typeSize = 4
	nonceEnd = typeSize + chacha20poly1305.NonceSizeX
)

// A Box seals one end's messages and opens the other's. It is safe for
// concurrent use.
type Box struct{ seal, open cipher.AEAD }

// ClientBox returns the client's Box, or nil if there is no secret.
func ClientBox(secret transport.Secret) *Box { return newBox(secret, "up", "down") }

// RelayBox returns the relay's Box, or nil if there is no secret.
func RelayBox(secret transport.Secret) *Box { return newBox(secret, "down", "up") }

func newBox(secret transport.Secret, out, in string) *Box {
	if secret == (transport.Secret{}) {
		return nil
	}
	aead := func(direction string) cipher.AEAD {
		// Both fail only on sizes, which are constant.
		key, _ := hkdf.Key(sha256.New, secret[:], nil, "wgmux control v1 "+direction, chacha20poly1305.KeySize)
		a, _ := chacha20poly1305.NewX(key)
		return a
	}
	return &Box{seal: aead(out), open: aead(in)}
}

// Seal returns m as a packet in the shape of WireGuard's data. It is padded
// to size, and then to a multiple of 16 as data is. A size above MaxSize tests
// the path's MTU, and is exact.
func (b *Box) Seal(m Message, size int) []byte {
	var nonce [chacha20poly1305.NonceSizeX]byte
	rand.Read(nonce[:])
	return b.sealWith(nonce, m.marshal(), size)
}

func (b *Box) sealWith(nonce [chacha20poly1305.NonceSizeX]byte, body []byte, size int) []byte {
	size = max(size, nonceEnd+len(body)+chacha20poly1305.Overhead)
	if size < MaxSize {
		size = (size + 15) &^ 15
	}
	p := make([]byte, size)
	p[0] = byte(wire.Data)
	copy(p[typeSize:], nonce[:])
	p[wire.HeaderSize-1] |= 0x80
	padded := p[nonceEnd : len(p)-chacha20poly1305.Overhead]
	copy(padded, body)
	b.seal.Seal(padded[:0], p[typeSize:nonceEnd], padded, p[:typeSize])
	return p
}

// Open authenticates and parses a packet, which it overwrites and which the
// message's Handshake points into. It does not detect replays. A nil Box opens
// nothing.
func (b *Box) Open(p []byte) (Message, bool) {
	if b == nil || wire.Classify(p) != wire.Control {
		return Message{}, false
	}
	body, err := b.open.Open(p[nonceEnd:nonceEnd], p[typeSize:nonceEnd], p[nonceEnd:], p[:typeSize])
	if err != nil {
		return Message{}, false
	}
	return unmarshal(body)
}
