package awg

import (
	"errors"
	"fmt"

	"golang.org/x/crypto/chacha20"

	"github.com/wgmux/wgmux/internal/wg/wire"
	"github.com/wgmux/wgmux/transport"
)

const (
	// maxDatagram is the smallest receive buffer of any AmneziaWG, that on iOS.
	maxDatagram = 1700
	// maxJunk keeps the burst before a handshake under half a megabyte.
	maxJunk = 256
	// maxDataPrefix leaves an MTU of 1280 on a 1500-byte path over IPv4.
	maxDataPrefix = 160
)

// Options are AmneziaWG's settings, under the names that its configs give them.
// The zero value is plain WireGuard.
//
// The two ends must agree on S, H, HeaderProtectionKey and RandomTrailers. If
// they do not, the only sign is silence.
type Options struct {
	// Jc junk packets of Jmin to Jmax bytes precede each initiation.
	Jc, Jmin, Jmax int
	// S has S1 to S4: how many random bytes go before an initiation, a response,
	// a cookie reply and data.
	S [4]int
	// H has H1 to H4: the type words of those messages. A zero one is WireGuard's.
	H [4]Range
	// I has I1 to I5: packets that go before the junk, each written as tags such
	// as "<b 0xc700><r 8>".
	I [5]string
	// HeaderProtectionKey, unless zero, encrypts handshakes and data's headers.
	HeaderProtectionKey transport.Secret
	// RandomTrailers adds random bytes after each handshake message.
	RandomTrailers bool
}

// A Range is the numbers from Low to High, both included.
type Range struct{ Low, High uint32 }

func (r Range) has(n uint32) bool { return r.Low <= n && n <= r.High }

// kinds are WireGuard's messages, in the order of S and H.
var kinds = [4]wire.Kind{wire.Initiation, wire.Response, wire.Cookie, wire.Data}

// sizes are those of the kinds. For data it is the least.
var sizes = [4]int{wire.InitiationSize, wire.ResponseSize, wire.CookieSize, wire.KeepaliveSize}

func stockWord(i int) Range { return Range{uint32(kinds[i]), uint32(kinds[i])} }

// words returns H with its defaults.
func (o Options) words() [4]Range {
	for i, r := range o.H {
		if r == (Range{}) {
			o.H[i] = stockWord(i)
		}
	}
	return o.H
}

// NeedsClientKey reports whether a server must know each client's public key. It
// must unless H1 and H2 are WireGuard's, since a handshake's MAC covers its word.
func (o Options) NeedsClientKey() bool {
	words := o.words()
	return words[0] != stockWord(0) || words[1] != stockWord(1)
}

// Check returns the error that [Candidate], [Listen] and [Codecs] would.
func (o Options) Check() error {
	_, err := newFormat(o)
	return err
}

// mostPrefix returns the limit on S[i].
func mostPrefix(i int) int {
	if kinds[i] == wire.Data {
		return maxDataPrefix
	}
	return maxDatagram - sizes[i]
}

func (o Options) checkSizes() error {
	switch {
	case o.Jc < 0 || o.Jc > maxJunk:
		return fmt.Errorf("want a Jc from 0 to %d", maxJunk)
	case o.Jmin < 0 || o.Jmax < 0 || o.Jmax > maxDatagram:
		return fmt.Errorf("want a Jmin and a Jmax from 0 to %d", maxDatagram)
	case o.Jc > 0 && o.Jmin > o.Jmax:
		return errors.New("the size of junk goes from Jmin to Jmax, but Jmin is the larger")
	}
	for i, size := range o.S {
		if size < 0 || size > mostPrefix(i) {
			return fmt.Errorf("want an S%d from 0 to %d", i+1, mostPrefix(i))
		}
		if size < chacha20.NonceSize && o.HeaderProtectionKey != (transport.Secret{}) {
			return fmt.Errorf("with a HeaderProtectionKey, S%d must be %d or more", i+1, chacha20.NonceSize)
		}
	}
	return nil
}

func (o Options) checkWords() error {
	words := o.words()
	for i, r := range words {
		if r.Low > r.High {
			return fmt.Errorf("the range of H%d ends before it starts", i+1)
		}
		for j, earlier := range words[:i] {
			if r.Low <= earlier.High && earlier.Low <= r.High {
				return fmt.Errorf("the values of H%d and H%d overlap; one that is not given is its own number, from 1 to 4", j+1, i+1)
			}
		}
	}
	return nil
}
