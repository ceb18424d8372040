// Package veil disguises WireGuard as UDP datagrams that look random to anyone
// who lacks a shared secret.
//
// No byte is constant or counts, and handshakes, keepalives and small packets
// get random lengths. A full-size data packet does not grow, so the tunnel's
// MTU stays as it is. The two ends need no clock and exchange nothing of their
// own.
//
// Veil does not hide timing or volume, does not resemble any permitted
// protocol, and leaves replays and the authentication of data to WireGuard.
// The format is specified in docs/protocols.md.
package veil

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"errors"

	"golang.org/x/crypto/chacha20poly1305"

	"github.com/wgmux/wgmux/transport"
)

var (
	errNoSecret = errors.New(`veil needs a secret that both ends share; make one with "wg genpsk"`)
	errRevoked  = errors.New("the secret was revoked")
)

// Candidate returns a candidate that speaks veil to a "host:port" address.
// With a zero secret, dialling it fails.
func Candidate(address string, secret transport.Secret) transport.Candidate {
	codec, _, err := Codecs(secret)
	if err != nil {
		codec = func(transport.Wire) (transport.Codec, error) { return nil, err }
	}
	c := transport.CodecCandidate("veil://"+address, address, 0, codec)
	c.ControlOverhead = sealOverhead
	return c
}

// Codecs returns both ends of veil, for callers that do their own I/O.
func Codecs(secret transport.Secret) (clientEnd, serverEnd transport.CodecMaker, err error) {
	if secret == (transport.Secret{}) {
		return nil, nil, errNoSecret
	}
	pair := newKeyPair(secret)
	end := func(send, receive *keys) transport.CodecMaker {
		return func(transport.Wire) (transport.Codec, error) {
			return &codec{encoder{keys: send}, decoder{keys: receive}}, nil
		}
	}
	return end(pair.up, pair.down), end(pair.down, pair.up), nil
}

// keys are the ciphers of one direction. All flows share them.
type keys struct {
	header cipher.Block
	seal   cipher.AEAD
}

type keyPair struct{ up, down *keys }

func newKeyPair(secret transport.Secret) keyPair {
	return keyPair{newKeys(secret, "up"), newKeys(secret, "down")}
}

// newKeys ignores errors, which only sizes can cause, and those are constant.
func newKeys(secret transport.Secret, direction string) *keys {
	header, _ := aes.NewCipher(deriveKey(secret, direction+" header"))
	// Every client uses the same key for years, which is too long for 96-bit random nonces.
	seal, _ := chacha20poly1305.NewX(deriveKey(secret, direction+" seal"))
	return &keys{header, seal}
}

func deriveKey(secret transport.Secret, purpose string) []byte {
	key, _ := hkdf.Key(sha256.New, secret[:], nil, "wgmux veil 1 "+purpose, 32)
	return key
}
