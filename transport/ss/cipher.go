package ss

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/md5"
	"errors"

	"golang.org/x/crypto/chacha20poly1305"
)

const (
	maxKeySize = 32
	tagSize    = 16
)

// A packetCipher seals each datagram under a key of its own, which is derived
// from the password and the salt that starts the datagram.
type packetCipher struct {
	master []byte // as long as a salt, and as a datagram's key
	chacha bool
	nonce  [12]byte // always zero, as no key is used twice
}

func newPacketCipher(method, password string) (*packetCipher, error) {
	c := new(packetCipher)
	keySize := maxKeySize
	switch method {
	case "aes-128-gcm", "aead_aes_128_gcm":
		keySize = 16
	case "aes-256-gcm", "aead_aes_256_gcm":
	case "chacha20-ietf-poly1305", "chacha20-poly1305", "aead_chacha20_poly1305":
		c.chacha = true
	case "2022-blake3-aes-128-gcm", "2022-blake3-aes-256-gcm", "2022-blake3-chacha20-poly1305", "2022-blake3-chacha8-poly1305":
		return nil, errors.New("wgmux does not speak Shadowsocks 2022; use a port with aes-128-gcm, aes-256-gcm or chacha20-ietf-poly1305")
	default:
		// Not quoted: it may be the password, in the wrong place.
		return nil, errors.New("the method must be aes-128-gcm, aes-256-gcm or chacha20-ietf-poly1305")
	}
	if password == "" {
		return nil, errors.New("the password is empty")
	}
	// OpenSSL's EVP_BytesToKey with MD5 and no salt, as the protocol requires.
	first := md5.Sum([]byte(password))
	second := md5.Sum(append(first[:], password...))
	c.master = append(first[:], second[:]...)[:keySize]
	return c, nil
}

func (c *packetCipher) saltSize() int { return len(c.master) }

func (c *packetCipher) overhead() int { return c.saltSize() + tagSize }

// seal encrypts a datagram that holds a salt, plaintext and room for the tag.
func (c *packetCipher) seal(datagram []byte) error {
	salt := datagram[:c.saltSize()]
	plaintext := datagram[c.saltSize() : len(datagram)-tagSize]
	aead, err := c.aead(salt)
	if err == nil {
		aead.Seal(plaintext[:0], c.nonce[:], plaintext, nil)
	}
	return err
}

// open decrypts a datagram in place.
func (c *packetCipher) open(datagram []byte) (plaintext []byte, ok bool) {
	if len(datagram) < c.overhead() {
		return nil, false
	}
	salt := datagram[:c.saltSize()]
	box := datagram[c.saltSize():]
	aead, err := c.aead(salt)
	if err == nil {
		plaintext, err = aead.Open(box[:0], c.nonce[:], box, nil)
	}
	return plaintext, err == nil
}

// aead fails only where Go's FIPS 140-only mode forbids the cipher.
func (c *packetCipher) aead(salt []byte) (cipher.AEAD, error) {
	key := subkey(c.master, salt)
	if c.chacha {
		return chacha20poly1305.New(key[:])
	}
	block, err := aes.NewCipher(key[:len(c.master)])
	if err != nil {
		return nil, err
	}
	return cipher.NewGCM(block)
}
