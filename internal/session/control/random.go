package control

import (
	cryptorand "crypto/rand"
	"math/rand/v2"
)

// NewRandom returns a generator of padding and jitter, for one goroutine at a
// time. An observer cannot predict it, and a test can seed it with
// [testing/cryptotest.SetGlobalRandom].
func NewRandom() *rand.Rand {
	var seed [32]byte
	cryptorand.Read(seed[:])
	return rand.New(rand.NewChaCha8(seed))
}
