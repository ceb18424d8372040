package provision

import (
	cryptorand "crypto/rand"
	"fmt"
	"math/rand/v2"

	"github.com/wgmux/wgmux/internal/wg/wire"
	"github.com/wgmux/wgmux/transport/awg"
)

// The versions of AmneziaWG that a relay can be set up for.
const (
	Amnezia1 = "1.0" // every app has it
	Amnezia2 = "2.0"
	Amnezia3 = "3.1" // hides the most
)

// IsAmnezia reports whether version is one of those.
func IsAmnezia(version string) bool {
	return version == Amnezia1 || version == Amnezia2 || version == Amnezia3
}

// newRandom returns a source that nobody can predict.
func newRandom() *rand.Rand {
	var seed [32]byte
	cryptorand.Read(seed[:])
	return rand.New(rand.NewChaCha8(seed))
}

// drawAmnezia returns settings for one server, since a set that all shared
// would become a signature.
func drawAmnezia(version string, random *rand.Rand) awg.Options {
	between := func(low, high int) int { return low + random.IntN(high-low+1) }
	for {
		o := awg.Options{Jc: between(4, 8), Jmin: between(20, 60)}
		o.Jmax = o.Jmin + between(40, 200)
		o.S[0] = between(15, 150)
		o.S[1] = between(15, 150)
		for i := range o.H {
			word := uint32(between(5, 1<<31-1-1<<26)) // some apps take no more than 2^31 - 1
			o.H[i] = awg.Range{Low: word, High: word}
		}
		if version != Amnezia1 {
			o.S[2] = between(15, 150)
			o.S[3] = between(13, 19) // a header key needs 12, and an MTU of 1420 leaves 20
			// Junk passes for data as often as a random word is in this range.
			o.H[3].High += uint32(between(1<<24, 1<<26))
			o.I[0] = dnsAnswer(random)
		}
		if version == Amnezia3 {
			o.H = [4]awg.Range{} // the key hides them, and the relay then needs no client's key
			cryptorand.Read(o.HeaderProtectionKey[:])
			o.RandomTrailers = true
		}
		if o.Check() == nil && hidesSizes(o) {
			return o
		}
	}
}

// hidesSizes reports whether no message has the size of WireGuard's handshake,
// or of another message.
func hidesSizes(o awg.Options) bool {
	taken := map[int]bool{wire.InitiationSize: true, wire.ResponseSize: true}
	for i, size := range []int{wire.InitiationSize, wire.ResponseSize, wire.CookieSize} {
		if taken[size+o.S[i]] {
			return false
		}
		taken[size+o.S[i]] = true
	}
	// Data comes in steps of 16, which 12 and 20 more would shift onto 92 and 148.
	return o.S[3] == 0 || o.S[3]%4 != 0
}

// dnsAnswer returns the tags of a first packet that is a well-formed answer with
// one address, for networks that drop a flow which starts with random bytes.
func dnsAnswer(random *rand.Rand) string {
	const (
		header   = "81800001000100000000" // after the ID: no error, one question, one answer
		question = "0000010001"           // after the name: its end, type A, class IN
		answer   = "c00c000100010000"     // the same name, type and class; half of the TTL
	)
	length := 5 + random.IntN(12)
	top := []string{"com", "net", "org"}[random.IntN(3)]
	return fmt.Sprintf("<r 2><b 0x%s%02x><rc %d><b 0x03%x%s%s><r 2><b 0x0004><r 4>", header, length, length, top, question, answer)
}
