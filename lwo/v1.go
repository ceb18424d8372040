package lwo

import (
	"crypto/subtle"
	"encoding/binary"
	"math/rand/v2"
	"sync/atomic"

	"github.com/wgmux/wgmux/internal/wg/wire"
	"github.com/wgmux/wgmux/simd"
	"github.com/wgmux/wgmux/transport"
)

const v1Marker = 0x80 // in byte 1

// V1Codecs returns both ends of version 1, for callers that do their own I/O.
// The server's end ignores client: it is a [transport.ClientKeyUser].
func V1Codecs(server, client transport.Key) (clientEnd, serverEnd transport.CodecMaker) {
	up := newV1Mask(server)
	down := newV1Mask(client)
	clientEnd = func(transport.Wire) (transport.Codec, error) {
		c := &v1Codec{receive: down, acceptPlain: true}
		c.send.Store(up)
		return c, nil
	}
	serverEnd = func(transport.Wire) (transport.Codec, error) {
		return &v1Server{v1Codec{receive: up}}, nil
	}
	return clientEnd, serverEnd
}

// A v1Mask is for one direction, and is made from the receiver's key.
type v1Mask struct {
	key  transport.Key
	data *simd.V1
}

func newV1Mask(key transport.Key) *v1Mask { return &v1Mask{key, simd.NewV1(key, simd.Fastest)} }

func (m *v1Mask) xor(p []byte) {
	for len(p) > 0 {
		p = p[subtle.XORBytes(p, p, m.key[:]):]
	}
}

type v1Codec struct {
	send        atomic.Pointer[v1Mask]
	receive     *v1Mask
	acceptPlain bool

	noise [128]byte
	fresh int // how many leading bytes of noise are unused
}

type v1Server struct{ v1Codec }

func (s *v1Server) SetClientKey(key transport.Key) {
	if m := s.send.Load(); m == nil || m.key != key {
		s.send.Store(newV1Mask(key))
	}
}

func (c *v1Codec) Encode(b *transport.Batch) {
	m := c.send.Load()
	if m == nil {
		b.Packets = b.Packets[:0] // bare WireGuard would give the flow away
		return
	}
	for rest := b.Packets; len(rest) > 0; {
		noise := c.takeNoise(min(len(rest), len(c.noise)))
		n := m.data.Encode(rest, noise)
		if n < len(noise) {
			m.encodeOther(rest[n], noise[n])
			n++
		}
		rest = rest[n:]
	}
}

// takeNoise returns n random bytes. They go out in the clear and guard nothing.
func (c *v1Codec) takeNoise(n int) []byte {
	for ; c.fresh < n; c.fresh += 8 {
		c.fresh &^= 7
		binary.LittleEndian.PutUint64(c.noise[c.fresh:], rand.Uint64())
	}
	c.fresh -= n
	return c.noise[c.fresh:][:n]
}

func (m *v1Mask) encodeOther(p []byte, noise byte) {
	if wire.Classify(p) != wire.Junk { // a handshake message, so masked whole
		m.xor(p)
		p[1] = noise | v1Marker
	}
}

func (c *v1Codec) Decode(b *transport.Batch) {
	if n := c.receive.data.Decode(b.Packets); n < len(b.Packets) {
		decodeRest(b, n, c.receive.data.Decode, c.decodeOther)
	}
}

func (c *v1Codec) decodeOther(p []byte) []byte {
	switch {
	case len(p) < wire.KeepaliveSize:
		return nil
	case p[1]&v1Marker != 0:
		if len(p) != handshakeSize(p[0]^c.receive.key[0]) {
			return nil
		}
		c.receive.xor(p)
		p[1] = 0
	case !c.acceptPlain:
		return nil
	}
	if wire.Classify(p) == wire.Junk {
		return nil
	}
	return p
}
