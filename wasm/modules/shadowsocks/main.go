// Shadowsocks is a module that speaks Shadowsocks AEAD over UDP, like the
// native ss transport. Its settings are method, password and target.
package main

import (
	"bytes"
	"cmp"
	"crypto/md5"
	"errors"

	"github.com/wgmux/wgmux/wasm/guest"
)

func init() { guest.Register(setup) }
func main() {}

var methods = map[string]struct {
	cipher  guest.Cipher
	keySize int
}{
	"aes-128-gcm":            {guest.AESGCM, 16},
	"aes-256-gcm":            {guest.AESGCM, 32},
	"chacha20-ietf-poly1305": {guest.ChaCha20Poly1305, 32},
}

func setup(c *guest.Config) (guest.Transport, error) {
	method, ok := methods[c.Get("method")]
	if !ok {
		return guest.Transport{}, errors.New("method= must be aes-128-gcm, aes-256-gcm or chacha20-ietf-poly1305")
	}
	password := c.Get("password")
	if password == "" {
		return guest.Transport{}, errors.New("password= is missing")
	}
	target, longest, err := packTarget(cmp.Or(c.Get("target"), "127.0.0.1:51820"))
	if err != nil {
		return guest.Transport{}, err
	}
	// The protocol's master key is a chain of MD5 hashes.
	var master []byte
	for link := []byte(nil); len(master) < method.keySize; master = append(master, link...) {
		sum := md5.Sum(append(link, password...))
		link = sum[:]
	}
	return guest.Transport{
		Overhead: method.keySize + longest + guest.TagSize,
		Open: func(*guest.Flow) guest.Codec {
			return &codec{cipher: method.cipher, master: master, target: target, relay: c.Relay}
		},
	}, nil
}

// A datagram is a salt, and then the sealed target and packet. The salt gives
// each datagram a key of its own, so the nonce is always zero.
type codec struct {
	cipher guest.Cipher
	master []byte // as long as a salt, and as a datagram's key
	target []byte
	relay  bool
}

var (
	nonce guest.Nonce
	info  = []byte("ss-subkey")
	// salts are fetched many at a time, to save calls to the host.
	salts       [2048]byte
	unusedSalts []byte
)

func (c *codec) Encode(f *guest.Flow, b guest.Batch) {
	var key [32]byte
	size := len(c.master)
	for _, packet := range b.All() {
		if len(unusedSalts) < size {
			unusedSalts = salts[:]
			guest.Random(unusedSalts)
		}
		datagram := f.Alloc(size + len(c.target) + len(packet) + guest.TagSize)
		salt := datagram[:size]
		box := datagram[size:]
		unusedSalts = unusedSalts[copy(salt, unusedSalts):]
		copy(box[copy(box, c.target):], packet)

		guest.SHA1.HKDF(key[:size], c.master, salt, info)
		c.cipher.Seal(key[:size], &nonce, nil, box)
		f.Send(datagram)
	}
}

func (c *codec) Decode(f *guest.Flow, b guest.Batch) {
	var key [32]byte
	size := len(c.master)
	for _, datagram := range b.All() {
		if len(datagram) < size+guest.TagSize {
			continue
		}
		guest.SHA1.HKDF(key[:size], c.master, datagram[:size], info)
		plaintext, _ := c.cipher.Open(key[:size], &nonce, nil, datagram[size:])
		n := targetSize(plaintext)
		if n == 0 {
			continue
		}
		// A relay forwards to its own WireGuard, but replies as the target that was named.
		if c.relay && !bytes.Equal(plaintext[:n], c.target) {
			c.target = bytes.Clone(plaintext[:n])
		}
		f.Deliver(plaintext[n:])
	}
}
