package ss

import (
	"bytes"
	"crypto/rand"
	"slices"
	"sync/atomic"

	"github.com/wgmux/wgmux/transport"
)

type codec struct {
	cipher *packetCipher
	target atomic.Pointer[address]
	echo   bool // a server's replies come from the target that the client last named
}

func (s *settings) client(transport.Wire) (transport.Codec, error) { return s.codec(false), nil }
func (s *settings) server(transport.Wire) (transport.Codec, error) { return s.codec(true), nil }

func (s *settings) codec(echo bool) *codec {
	c := &codec{cipher: s.cipher, echo: echo}
	c.target.Store(&s.target)
	return c
}

func (c *codec) Encode(b *transport.Batch) {
	target := *c.target.Load()
	kept := b.Packets[:0]
	for _, p := range b.Packets {
		datagram := b.Alloc(c.cipher.overhead() + len(target) + len(p))
		n, _ := rand.Read(datagram[:c.cipher.saltSize()]) // never fails
		n += copy(datagram[n:], target)
		copy(datagram[n:], p)
		if c.cipher.seal(datagram) == nil {
			kept = append(kept, datagram)
		}
	}
	b.Packets = kept
}

func (c *codec) Decode(b *transport.Batch) {
	kept := b.Packets[:0]
	for _, datagram := range b.Packets {
		plaintext, ok := c.cipher.open(datagram)
		if !ok {
			continue
		}
		target, payload, ok := cutAddress(plaintext)
		if !ok {
			continue
		}
		if c.echo && !bytes.Equal(target, *c.target.Load()) {
			c.target.Store(new(slices.Clone(target)))
		}
		kept = append(kept, payload)
	}
	b.Packets = kept
}
