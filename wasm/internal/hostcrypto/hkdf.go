package hostcrypto

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"hash"

	"github.com/wgmux/wgmux/wasm/internal/abi"
)

const blockSize = 64 // of both hashes

var (
	innerPad = bytes.Repeat([]byte{0x36}, blockSize)
	outerPad = bytes.Repeat([]byte{0x5c}, blockSize)
)

// An HKDF computes RFC 5869 in its own memory. Protocols such as Shadowsocks
// derive a key for each packet, where crypto/hkdf would allocate a dozen times;
// a test holds the two equal. The zero value is ready for use by one goroutine.
type HKDF struct {
	sha1, sha256 hash.Hash

	key, padded [blockSize]byte
	sum         [sha256.Size]byte
	counter     [1]byte
}

// Derive fills out.
func (k *HKDF) Derive(algorithm uint32, out, secret, salt, info []byte) error {
	if k.sha1 == nil {
		k.sha1, k.sha256 = sha1.New(), sha256.New()
	}
	var h hash.Hash
	switch algorithm {
	case abi.SHA1:
		h = k.sha1
	case abi.SHA256:
		h = k.sha256
	default:
		return fmt.Errorf("there is no hash %d", algorithm)
	}
	if limit := 255 * h.Size(); len(out) > limit {
		return fmt.Errorf("%d bytes were asked for, and the hash gives %d", len(out), limit)
	}
	k.setKey(h, salt)
	k.setKey(h, k.hmac(h, secret, nil, nil))
	var block []byte
	for k.counter[0] = 1; len(out) > 0; k.counter[0]++ {
		block = k.hmac(h, block, info, k.counter[:])
		out = out[copy(out, block):]
	}
	return nil
}

func (k *HKDF) setKey(h hash.Hash, key []byte) {
	if len(key) > blockSize {
		h.Reset()
		h.Write(key)
		key = h.Sum(k.sum[:0])
	}
	clear(k.key[copy(k.key[:], key):])
}

// hmac is RFC 2104, over a message in three parts. The next call overwrites the result.
func (k *HKDF) hmac(h hash.Hash, a, b, c []byte) []byte {
	k.begin(h, innerPad)
	h.Write(a)
	h.Write(b)
	h.Write(c)
	inner := h.Sum(k.sum[:0])
	k.begin(h, outerPad)
	h.Write(inner)
	return h.Sum(k.sum[:0])
}

func (k *HKDF) begin(h hash.Hash, pad []byte) {
	subtle.XORBytes(k.padded[:], k.key[:], pad)
	h.Reset()
	h.Write(k.padded[:])
}
