package lwo

import (
	cryptorand "crypto/rand"
	"math/rand/v2"

	"github.com/wgmux/wgmux/internal/wg/wire"
	"github.com/wgmux/wgmux/simd"
	"github.com/wgmux/wgmux/transport"
)

const v2MaxPadding = 256

// V2Codecs returns both ends of version 2, for callers that do their own I/O.
func V2Codecs(server transport.Key) (clientEnd, serverEnd transport.CodecMaker) {
	data := simd.NewV2(server, simd.Fastest)
	end := func(acceptPlain bool) transport.CodecMaker {
		c := &v2Codec{server, data, acceptPlain}
		return func(transport.Wire) (transport.Codec, error) { return c, nil }
	}
	return end(true), end(false)
}

// A v2Codec never changes, so all flows share one.
type v2Codec struct {
	key         transport.Key
	data        *simd.V2
	acceptPlain bool
}

func (c *v2Codec) Encode(b *transport.Batch) {
	rest := b.Packets
	for {
		rest = rest[c.data.Encode(rest):]
		if len(rest) == 0 {
			return
		}
		if kind := wire.Classify(rest[0]); kind == wire.Initiation || kind == wire.Response {
			size := len(rest[0])
			padded := b.Alloc(size + 1 + rand.IntN(v2MaxPadding))
			cryptorand.Read(padded[copy(padded, rest[0]):])
			c.xor(padded, size)
			rest[0] = padded
		}
		rest = rest[1:]
	}
}

func (c *v2Codec) Decode(b *transport.Batch) {
	if n := c.data.Decode(b.Packets); n < len(b.Packets) {
		decodeRest(b, n, c.data.Decode, c.decodeOther)
	}
}

func (c *v2Codec) decodeOther(p []byte) []byte {
	// The marker is never zero, so a masked packet is junk to WireGuard.
	if kind := wire.Classify(p); kind != wire.Junk {
		if kind == wire.Cookie || c.acceptPlain {
			return p
		}
		return nil
	}
	if len(p) < wire.ResponseSize {
		return nil
	}
	kind := p[0] ^ (c.key[0] + byte(len(p)))
	size := handshakeSize(kind)
	fits := len(p) >= size && len(p) <= size+v2MaxPadding
	if size == 0 || wire.Kind(kind) == wire.Cookie || !fits {
		return nil
	}
	c.xor(p, size)
	if wire.Classify(p[:size]) == wire.Junk { // the marker or a reserved byte was wrong
		return nil
	}
	return p[:size]
}

// xor masks or unmasks the first size bytes of a datagram. Byte 1 changes
// between zero and the marker.
func (c *v2Codec) xor(datagram []byte, size int) {
	length := byte(len(datagram))
	marked := datagram[1] ^ ((c.key[0]+length)&0x3f | 0x40)
	for i := range datagram[:size] {
		datagram[i] ^= c.key[i%len(c.key)] + length + byte(i)
	}
	datagram[1] = marked
}
