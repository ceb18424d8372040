package hostcrypto

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/subtle"
	"fmt"

	"github.com/wgmux/wgmux/wasm/internal/abi"
)

const (
	blockSize = 64 // of both hashes
	maxInput  = 4096
)

var (
	innerPad = bytes.Repeat([]byte{0x36}, blockSize)
	outerPad = bytes.Repeat([]byte{0x5c}, blockSize)
)

// An HKDF computes RFC 5869 in its own memory. Protocols such as Shadowsocks
// derive a key for each packet, where crypto/hkdf would allocate a dozen times;
// a test holds the two equal. The zero value is ready for use by one goroutine.
type HKDF struct {
	algorithm uint32
	key       [blockSize]byte
	sum       [sha256.Size]byte
	message   [blockSize + sha256.Size + maxInput + 1]byte
}

// Derive fills out.
func (k *HKDF) Derive(algorithm uint32, out, secret, salt, info []byte) error {
	size := sha256.Size
	if algorithm == abi.SHA1 {
		size = sha1.Size
	} else if algorithm != abi.SHA256 {
		return fmt.Errorf("there is no hash %d", algorithm)
	}
	if len(out) > 255*size || max(len(secret), len(salt), len(info)) > maxInput {
		return fmt.Errorf("the limits are %d bytes of output, and %d for each input", 255*size, maxInput)
	}
	k.algorithm = algorithm
	k.setKey(salt)
	k.setKey(k.hmac(append(k.begin(), secret...)))
	var block []byte
	for counter := byte(1); len(out) > 0; counter++ {
		block = k.hmac(append(append(append(k.begin(), block...), info...), counter))
		out = out[copy(out, block):]
	}
	return nil
}

func (k *HKDF) setKey(key []byte) {
	if len(key) > blockSize {
		key = k.hash(key)
	}
	clear(k.key[copy(k.key[:], key):])
}

// begin returns room for the padded key, to which a message is appended.
func (k *HKDF) begin() []byte { return k.message[:blockSize] }

// hmac is RFC 2104, for a message that follows the result of begin.
func (k *HKDF) hmac(message []byte) []byte {
	subtle.XORBytes(message, k.key[:], innerPad)
	message = append(k.begin(), k.hash(message)...)
	subtle.XORBytes(message, k.key[:], outerPad)
	return k.hash(message)
}

// hash overwrites its last result.
func (k *HKDF) hash(b []byte) []byte {
	if k.algorithm == abi.SHA1 {
		*(*[sha1.Size]byte)(k.sum[:]) = sha1.Sum(b)
		return k.sum[:sha1.Size]
	}
	k.sum = sha256.Sum256(b)
	return k.sum[:]
}
