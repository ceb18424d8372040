package veil

import (
	cryptorand "crypto/rand"
	"math/rand/v2"

	"github.com/wgmux/wgmux/internal/wg/wire"
)

const (
	// Padding stays within IPv6's smallest MTU, which leaves UDP 1232 bytes.
	// The gap between these two keeps 16 lengths to choose from.
	padBelow  = 1200
	maxPadded = 1216

	// A multiple of 16, so that WireGuard's steps of 16 leave no trace, and
	// small, because every TCP acknowledgement in the tunnel pays it.
	maxDataPadding   = 128
	maxSealedPadding = 255
)

// A padder makes a codec's random choices. It is seeded at first use, so a
// stranger's packet does not pay for that.
type padder struct {
	stream *rand.ChaCha8
}

func (p *padder) random() *rand.ChaCha8 {
	if p.stream == nil {
		var seed [32]byte
		cryptorand.Read(seed[:])
		p.stream = rand.NewChaCha8(seed)
	}
	return p.stream
}

// length chooses the padding for a datagram of size bytes.
func (p *padder) length(size, most int) int {
	if size >= padBelow {
		return 0
	}
	most = min(most, maxPadded-size)
	for {
		// The remainder's bias is below 2^-56.
		n := 1 + int(p.random().Uint64()%uint64(most))
		if size+n != wire.InitiationSize && size+n != wire.ResponseSize {
			return n
		}
	}
}

func (p *padder) fill(b []byte) { _, _ = p.random().Read(b) } // never fails
