package wire

import (
	"crypto/subtle"

	"golang.org/x/crypto/blake2s"
)

const macSize = blake2s.Size128

// A MAC1 checks that a handshake message is addressed to one public key.
// Anyone who knows that key can make such a message, so this filters junk and
// authenticates nobody.
type MAC1 [blake2s.Size]byte

// NewMAC1 returns the MAC1 for messages sent to recipient.
func NewMAC1(recipient [32]byte) MAC1 {
	return blake2s.Sum256(append([]byte("mac1----"), recipient[:]...))
}

// Valid checks an initiation or response.
func (m *MAC1) Valid(p []byte) bool {
	body, mac := splitMAC1(p)
	return subtle.ConstantTimeCompare(m.sum(body), mac) == 1
}

// Sign writes the mac1 of an initiation or response.
func (m *MAC1) Sign(p []byte) {
	body, mac := splitMAC1(p)
	copy(mac, m.sum(body))
}

// A handshake message ends with mac1, then mac2.
func splitMAC1(p []byte) (body, mac []byte) {
	at := len(p) - 2*macSize
	return p[:at], p[at : at+macSize]
}

func (m *MAC1) sum(body []byte) []byte {
	h, _ := blake2s.New128(m[:]) // fails only on a key of the wrong size
	h.Write(body)
	return h.Sum(nil)
}
