package awg

import (
	cryptorand "crypto/rand"
	"math/rand/v2"
)

// dice make an encoder's random choices. They are seeded at first use, so a
// stranger's packet does not pay for that.
type dice struct{ stream *rand.ChaCha8 }

func (d *dice) seeded() *rand.ChaCha8 {
	if d.stream == nil {
		var seed [32]byte
		cryptorand.Read(seed[:])
		d.stream = rand.NewChaCha8(seed)
	}
	return d.stream
}

func (d *dice) fill(b []byte) { _, _ = d.seeded().Read(b) } // never fails

// pick has a bias below 2^-32.
func (d *dice) pick(r Range) uint32 {
	if r.Low == r.High {
		return r.Low
	}
	return r.Low + uint32(d.seeded().Uint64()%(uint64(r.High-r.Low)+1))
}

// between includes both ends.
func (d *dice) between(low, high int) int { return int(d.pick(Range{uint32(low), uint32(high)})) }

// spell fills b with characters of an alphabet.
func (d *dice) spell(b []byte, alphabet string) {
	for i := range b {
		b[i] = alphabet[d.between(0, len(alphabet)-1)]
	}
}
