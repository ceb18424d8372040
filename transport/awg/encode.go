package awg

import (
	"crypto/subtle"
	"slices"

	"github.com/wgmux/wgmux/internal/wg/wire"
	"github.com/wgmux/wgmux/transport"
)

const (
	// trailerRoom is the length that a datagram with a trailer stays under.
	trailerRoom = 500
	// maxDraws bounds the search for random bytes that cannot be misread. With
	// wide ranges and no header key, there may be none.
	maxDraws = 16
)

func (c *codec) Encode(b *transport.Batch) {
	kept := b.Packets[:0]
	burstAt := -1
	for _, p := range b.Packets {
		kind := wire.Classify(p)
		if kind == wire.Control {
			kind = wire.Data
		}
		if translated := c.translate(kind, p); !translated {
			continue
		}
		// A filter judges a flow by its start, which need not be an initiation:
		// a session may move here, or wrap its handshake in a control message.
		if burstAt < 0 && (kind == wire.Initiation || c.opening) {
			burstAt = len(kept)
			c.opening = false
		}
		kept = append(kept, c.frame(b, kind, p))
	}
	if burstAt >= 0 {
		kept = slices.Insert(kept, burstAt, c.decoys(b)...)
	}
	b.Packets = kept
}

// translate gives a message its type word, and reports whether it can be sent.
func (c *codec) translate(kind wire.Kind, p []byte) bool {
	if kind == wire.Junk {
		return false
	}
	drawn := c.dice.pick(c.shapes[kind].words)
	switch kind {
	case wire.Initiation, wire.Response:
		rewritten := c.out.rewrite(p, drawn)
		return rewritten || drawn == word(p) // a stock word needs no key
	case wire.Cookie:
		c.in.reseal(p)
	}
	setWord(p, drawn)
	return true
}

// frame returns the datagram for a translated message.
func (c *codec) frame(b *transport.Batch, kind wire.Kind, message []byte) []byte {
	s := &c.shapes[kind]
	end := s.prefix + len(message)
	trailer := 0
	if c.trailers && kind != wire.Data && end < trailerRoom {
		trailer = c.dice.between(0, trailerRoom-end-1)
	}
	if s.prefix+trailer == 0 {
		return message
	}
	datagram := b.Alloc(end + trailer)
	copy(datagram[s.prefix:], message)
	if trailer > 0 {
		c.dice.fill(datagram[end:])
	}
	var room [wire.InitiationSize]byte
	keystream := room[:s.covered]
	// AmneziaWG takes the first kind that fits, and drops the packet if that is wrong.
	for range maxDraws {
		c.dice.fill(datagram[:s.prefix])
		if c.key != nil {
			c.keystream(keystream, datagram)
			subtle.XORBytes(datagram[s.prefix:], message, keystream)
		}
		if !c.fitsOther(datagram, keystream, kind) {
			break
		}
	}
	return datagram
}

// decoys returns the burst that goes before an initiation.
func (c *codec) decoys(b *transport.Batch) (burst [][]byte) {
	for _, s := range c.signatures {
		datagram := b.Alloc(s.size)
		s.write(datagram, c.bursts, &c.dice)
		burst = append(burst, datagram)
	}
	c.bursts++
	for range c.junk.count {
		if size := c.dice.between(c.junk.least, c.junk.most); size > 0 {
			burst = append(burst, c.newJunk(b, size))
		}
	}
	return burst
}

// newJunk returns random bytes that the other end will not take for a message.
func (c *codec) newJunk(b *transport.Batch, size int) []byte {
	junk := b.Alloc(size)
	var keystream [4]byte
	for range maxDraws {
		c.dice.fill(junk)
		if size < wire.KeepaliveSize {
			break
		}
		c.keystream(keystream[:], junk)
		if !c.fitsOther(junk, keystream[:], wire.Junk) && !c.isBareKeepalive(junk) {
			break
		}
	}
	return junk
}
