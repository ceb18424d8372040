package awg

import (
	"crypto/subtle"

	"github.com/wgmux/wgmux/internal/wg/wire"
	"github.com/wgmux/wgmux/transport"
)

func (c *codec) Decode(b *transport.Batch) {
	kept := b.Packets[:0]
	for _, datagram := range b.Packets {
		if p := c.decode(datagram); p != nil {
			kept = append(kept, p)
		}
	}
	b.Packets = kept
}

// decode returns nil for what is no message. Data can have the shape of a
// handshake by chance, so only a MAC settles that a datagram is one.
func (c *codec) decode(datagram []byte) []byte {
	if len(datagram) < wire.KeepaliveSize {
		return nil
	}
	var keystream [wire.HeaderSize]byte
	c.keystream(keystream[:], datagram)
	var unopened []byte
	for _, kind := range kinds[:3] {
		if !c.shapes[kind].fits(datagram, keystream[:]) {
			continue
		}
		message := c.unframe(datagram, kind)
		if kind != wire.Cookie {
			if rewritten := c.in.rewrite(message, uint32(kind)); rewritten {
				return message
			}
			continue
		}
		setWord(message, uint32(wire.Cookie))
		if resealed := c.out.reseal(message); resealed {
			return message
		}
		// It may answer a message that did not pass through here, such as an
		// initiation inside a control message. WireGuard will know.
		unopened = message
	}
	var data []byte
	switch s := &c.shapes[wire.Data]; {
	case s.fits(datagram, keystream[:]):
		data = datagram[s.prefix:]
	case c.isBareKeepalive(datagram):
		data = datagram
	default:
		return unopened
	}
	if c.key != nil {
		subtle.XORBytes(data, data, keystream[:])
	}
	setWord(data, uint32(wire.Data))
	return data
}

// unframe returns a copy of a handshake message, and leaves the datagram whole.
func (f *format) unframe(datagram []byte, kind wire.Kind) []byte {
	s := &f.shapes[kind]
	message := make([]byte, s.size)
	f.keystream(message, datagram)
	subtle.XORBytes(message, message, datagram[s.prefix:])
	return message
}

// isBareKeepalive is for the apps of early 2.0, which leave its prefix out.
func (f *format) isBareKeepalive(datagram []byte) bool {
	return f.key == nil && len(datagram) == wire.KeepaliveSize && f.shapes[wire.Data].words.has(word(datagram))
}
