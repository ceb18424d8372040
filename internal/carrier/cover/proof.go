// Package cover hides a TLS listener behind a real site. A client proves inside
// its hello that it has the token. Anyone else is spliced to the site, and sees
// its certificate. docs/protocols.md specifies the proof.
package cover

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"time"

	"github.com/wgmux/wgmux/internal/carrier/web"
)

// Places in a ClientHello message, after its type, length and version.
const (
	randomAt  = 1 + 3 + 2
	randomEnd = randomAt + 32
	proofAt   = randomEnd + 1 // the session ID, after its length
	proofEnd  = proofAt + proofSize

	proofSize = 32
	stampSize = proofSize - 16 // what GCM's tag leaves
)

// MinToken is the length of the shortest token that makes a proof. A watcher
// could try guesses against one, so a short token must not.
const MinToken = 22

// Prove returns the session ID for a ClientHello message, which must have one
// of 32 bytes. Without the token, it cannot be told from a random one.
func Prove(hello []byte, token web.Token, now time.Time) []byte {
	stamp := make([]byte, stampSize)
	binary.BigEndian.PutUint64(stamp, uint64(now.UnixMilli()))
	aead := newAEAD(hello, token)
	return aead.Seal(nil, make([]byte, aead.NonceSize()), stamp, withoutProof(hello))
}

// open returns the time at which a hello's proof was made, if token made it.
func open(hello []byte, token web.Token) (made time.Time, ok bool) {
	if len(hello) < proofEnd || hello[randomEnd] != proofSize {
		return made, false
	}
	aead := newAEAD(hello, token)
	stamp, err := aead.Open(nil, make([]byte, aead.NonceSize()), hello[proofAt:proofEnd], withoutProof(hello))
	if err != nil {
		return made, false
	}
	return time.UnixMilli(int64(binary.BigEndian.Uint64(stamp))), true
}

// newAEAD has a key for one hello, so its nonce can be fixed. It fails only on sizes.
func newAEAD(hello []byte, token web.Token) cipher.AEAD {
	key, _ := hkdf.Key(sha256.New, []byte(token), hello[randomAt:randomEnd], "wgmux cover v1", 32)
	block, _ := aes.NewCipher(key)
	aead, _ := cipher.NewGCM(block)
	return aead
}

func withoutProof(hello []byte) []byte {
	hello = slices.Clone(hello)
	clear(hello[proofAt:proofEnd])
	return hello
}
