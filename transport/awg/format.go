package awg

import (
	"encoding/binary"
	"fmt"

	"golang.org/x/crypto/chacha20"

	"github.com/wgmux/wgmux/internal/wg/wire"
	"github.com/wgmux/wgmux/transport"
)

// A format is checked options. It never changes, so all flows share one.
//
//	datagram = random prefix | message, with another type word | random trailer
type format struct {
	shapes     [wire.Data + 1]shape // by kind
	key        *transport.Secret    // nil without header protection
	trailers   bool
	signatures []signature
	junk       struct{ count, least, most int }
}

// A shape is what one kind of message looks like on the wire.
type shape struct {
	prefix  int
	size    int  // of the message
	longer  bool // more may follow that
	covered int  // by header protection
	words   Range
}

func newFormat(o Options) (*format, error) {
	if err := o.checkSizes(); err != nil {
		return nil, err
	}
	if err := o.checkWords(); err != nil {
		return nil, err
	}
	f := &format{trailers: o.RandomTrailers}
	f.junk.count = o.Jc
	f.junk.least = o.Jmin
	f.junk.most = o.Jmax
	if o.HeaderProtectionKey != (transport.Secret{}) {
		f.key = &o.HeaderProtectionKey
	}
	for i, words := range o.words() {
		f.shapes[kinds[i]] = shape{prefix: o.S[i], size: sizes[i], longer: o.RandomTrailers, covered: sizes[i], words: words}
	}
	f.shapes[wire.Data].longer = true
	f.shapes[wire.Data].covered = wire.HeaderSize
	for i, text := range o.I {
		s, err := parseSignature(text)
		if err != nil {
			return nil, fmt.Errorf("in I%d, %w", i+1, err)
		}
		if s.size > 0 {
			f.signatures = append(f.signatures, s)
		}
	}
	return f, nil
}

// keystream fills out with what masks a datagram's message: zeros without a key.
func (f *format) keystream(out, datagram []byte) {
	clear(out)
	if f.key != nil {
		// It fails only on sizes, which are constant.
		stream, _ := chacha20.NewUnauthenticatedCipher(f.key[:], datagram[:chacha20.NonceSize])
		stream.XORKeyStream(out, out)
	}
}

// fits reports whether a datagram has this shape's length and type word.
func (s *shape) fits(datagram, keystream []byte) bool {
	extra := len(datagram) - s.prefix - s.size
	if extra < 0 || (extra > 0 && !s.longer) {
		return false
	}
	return s.words.has(word(datagram[s.prefix:]) ^ word(keystream))
}

// fitsOther reports whether a receiver could take a datagram for another kind.
func (f *format) fitsOther(datagram, keystream []byte, own wire.Kind) bool {
	for _, kind := range kinds {
		if kind != own && f.shapes[kind].fits(datagram, keystream) {
			return true
		}
	}
	return false
}

func word(p []byte) uint32 { return binary.LittleEndian.Uint32(p) }

func setWord(p []byte, word uint32) { binary.LittleEndian.PutUint32(p, word) }
