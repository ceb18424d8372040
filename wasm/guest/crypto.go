package guest

import "github.com/wgmux/wgmux/internal/wasm/abi"

// A Cipher is an AEAD that the host computes. A key of the wrong size stops the module.
type Cipher uint32

// The ciphers. AES takes keys of 16, 24 or 32 bytes, and ChaCha20 of 32.
const (
	AESGCM           Cipher = abi.AESGCM
	ChaCha20Poly1305 Cipher = abi.ChaCha20Poly1305
)

// TagSize is what a [Cipher] adds: 16 bytes.
const TagSize = abi.TagSize

// A Nonce has 12 bytes, and must never be used twice with one key.
type Nonce [abi.NonceSize]byte

// Seal encrypts box in place. Its last [TagSize] bytes are room for the tag.
// The additional data must lie outside it.
func (c Cipher) Seal(key []byte, nonce *Nonce, additional, box []byte) {
	seal(c, key, nonce, additional, box)
}

// Open decrypts box in place. If it is not authentic, its content is lost.
func (c Cipher) Open(key []byte, nonce *Nonce, additional, box []byte) (plaintext []byte, ok bool) {
	if !open(c, key, nonce, additional, box) {
		return nil, false
	}
	return box[:len(box)-TagSize], true
}

// A Hash is one that the host computes HKDF with.
type Hash uint32

// The hashes.
const (
	SHA1   Hash = abi.SHA1
	SHA256 Hash = abi.SHA256
)

// HKDF fills out with a key derived as in RFC 5869, from up to 4 KiB of each input.
func (h Hash) HKDF(out, secret, salt, info []byte) { hkdf(h, out, secret, salt, info) }

// Random fills b with bytes from the host's secure generator.
func Random(b []byte) { random(b) }
