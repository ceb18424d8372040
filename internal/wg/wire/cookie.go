package wire

import (
	"bytes"

	"golang.org/x/crypto/blake2s"
	"golang.org/x/crypto/chacha20poly1305"
)

// AnswerCookie returns an initiation again, with the mac2 that a cookie reply
// asks for. It returns nil unless the reply is server's to that initiation.
func AnswerCookie(server [32]byte, initiation, reply []byte) []byte {
	const nonceAt, cookieAt = 8, 8 + chacha20poly1305.NonceSizeX
	key := blake2s.Sum256(append([]byte("cookie--"), server[:]...))
	aead, err := chacha20poly1305.NewX(key[:])
	if err != nil { // in Go's FIPS 140-only mode
		return nil
	}
	_, mac1 := splitMAC1(initiation)
	cookie, err := aead.Open(nil, reply[nonceAt:cookieAt], reply[cookieAt:], mac1)
	if err != nil {
		return nil
	}
	body := bytes.Clone(initiation[:len(initiation)-macSize])
	mac2, _ := blake2s.New128(cookie) // fails only on a key of the wrong size
	mac2.Write(body)
	return mac2.Sum(body)
}
