// Package hostcrypto is the cryptography that a module borrows from its host.
// The SDK uses it too when it runs natively, so both compute the same.
package hostcrypto

import (
	"crypto/aes"
	"crypto/cipher"
	"errors"
	"fmt"

	"golang.org/x/crypto/chacha20poly1305"

	"github.com/wgmux/wgmux/internal/wasm/abi"
)

// Ciphers remembers the last few keys, since to set one up allocates. The zero
// value is ready for use by one goroutine.
type Ciphers struct {
	recent [8]struct {
		id   keyID
		aead cipher.AEAD
	}
	next int
}

type keyID struct {
	key             [32]byte
	size, algorithm uint32
}

// Seal encrypts box in place. Its last 16 bytes are room for the tag.
func (c *Ciphers) Seal(algorithm uint32, key, nonce, additional, box []byte) error {
	if len(box) < abi.TagSize {
		return errors.New("no room for the tag")
	}
	aead, err := c.aead(algorithm, key)
	if err == nil {
		aead.Seal(box[:0], nonce, box[:len(box)-abi.TagSize], additional)
	}
	return err
}

// Open decrypts box in place, and reports whether it was authentic.
func (c *Ciphers) Open(algorithm uint32, key, nonce, additional, box []byte) (bool, error) {
	aead, err := c.aead(algorithm, key)
	if err != nil {
		return false, err
	}
	_, forged := aead.Open(box[:0], nonce, box, additional)
	return forged == nil, nil
}

func (c *Ciphers) aead(algorithm uint32, key []byte) (cipher.AEAD, error) {
	id := keyID{size: uint32(len(key)), algorithm: algorithm}
	copy(id.key[:], key)
	for i := range c.recent {
		if r := &c.recent[i]; r.id == id && r.aead != nil {
			return r.aead, nil
		}
	}
	aead, err := newAEAD(algorithm, key)
	if err != nil {
		return nil, err
	}
	c.recent[c.next].id = id
	c.recent[c.next].aead = aead
	c.next = (c.next + 1) % len(c.recent)
	return aead, nil
}

func newAEAD(algorithm uint32, key []byte) (cipher.AEAD, error) {
	switch algorithm {
	case abi.ChaCha20Poly1305:
		return chacha20poly1305.New(key)
	case abi.AESGCM:
		block, err := aes.NewCipher(key)
		if err != nil {
			return nil, err
		}
		return cipher.NewGCM(block)
	}
	return nil, fmt.Errorf("there is no cipher %d", algorithm)
}
