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
// The format is specified in docs/wire-formats.md.
package veil

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"errors"
	"fmt"

	"golang.org/x/crypto/chacha20poly1305"

	"github.com/wgmux/wgmux/transport"
)

// Candidate returns a candidate that speaks veil to a "host:port" address.
// With a zero secret, dialling it fails.
func Candidate(address string, secret transport.Secret) transport.Candidate {
	codec, _, err := Codecs(secret)
	if err != nil {
		codec = func(transport.Wire) (transport.Codec, error) { return nil, err }
	}
	return transport.UDPCandidate("veil://"+address, address, 0, codec)
}

// Listen serves veil on a "host:port" address. The secret must not be zero.
func Listen(address string, secret transport.Secret) (transport.Listener, error) {
	_, codec, err := Codecs(secret)
	if err != nil {
		return nil, err
	}
	return transport.ListenUDP(address, codec)
}

// Codecs returns both ends of veil, for callers that do their own I/O.
func Codecs(secret transport.Secret) (clientEnd, serverEnd transport.CodecMaker, err error) {
	if secret == (transport.Secret{}) {
		return nil, nil, errors.New(`veil needs a secret that both ends share; make one with "wg genpsk"`)
	}
	up, upErr := newKeys(secret, "up")
	down, downErr := newKeys(secret, "down")
	if err := errors.Join(upErr, downErr); err != nil {
		return nil, nil, fmt.Errorf("veil: %w", err)
	}
	end := func(send, receive *keys) transport.CodecMaker {
		return func(transport.Wire) (transport.Codec, error) {
			return &codec{encoder{keys: send}, decoder{keys: receive}}, nil
		}
	}
	return end(up, down), end(down, up), nil
}

// keys are the ciphers of one direction. All flows share them.
type keys struct {
	header cipher.Block
	seal   cipher.AEAD
}

func newKeys(secret transport.Secret, direction string) (*keys, error) {
	headerKey, headerErr := deriveKey(secret, direction+" header")
	sealKey, sealErr := deriveKey(secret, direction+" seal")
	if err := errors.Join(headerErr, sealErr); err != nil {
		return nil, err
	}
	header, headerErr := aes.NewCipher(headerKey)
	// Every client uses the same key for years, which is too long for 96-bit random nonces.
	seal, sealErr := chacha20poly1305.NewX(sealKey)
	return &keys{header, seal}, errors.Join(headerErr, sealErr)
}

func deriveKey(secret transport.Secret, purpose string) ([]byte, error) {
	return hkdf.Key(sha256.New, secret[:], nil, "wgmux veil 1 "+purpose, 32)
}
