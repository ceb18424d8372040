// Package kdf computes HKDF (RFC 5869) for protocols such as Shadowsocks, which
// derive a key for each packet. It gives what crypto/hkdf does, as a test
// holds, but allocates nothing and hashes each padded key only once.
package kdf

import (
	"bytes"
	"crypto/subtle"
	"encoding"
	"encoding/binary"
	"hash"
)

const (
	blockSize = 64
	// A marshalled hash starts with a name of this size. Its chaining value follows.
	nameSize = 4
)

var (
	innerPad = bytes.Repeat([]byte{0x36}, blockSize)
	outerPad = bytes.Repeat([]byte{0x5c}, blockSize)
	padding  = [blockSize]byte{0x80}
)

type resumable interface {
	hash.Hash
	encoding.BinaryAppender
	encoding.BinaryUnmarshaler
}

// An HKDF is for one goroutine at a time.
type HKDF struct {
	hash           resumable
	size           int
	inner, outer   []byte // the hash's states after the padded keys
	message, state []byte
}

// New takes over a hash from crypto/sha1 or crypto/sha256.
func New(h hash.Hash) *HKDF { return &HKDF{hash: h.(resumable), size: h.Size()} }

// Derive fills out, which holds at most 255 digests.
func (k *HKDF) Derive(out, secret, salt, info []byte) {
	k.setKey(salt)
	k.setKey(k.hmac(append(k.message[:0], secret...)))
	var block []byte
	for counter := byte(1); len(out) > 0; counter++ {
		k.message = append(k.message[:0], block...)
		k.message = append(k.message, info...)
		k.message = append(k.message, counter)
		block = k.hmac(k.message)
		out = out[copy(out, block):]
	}
}

func (k *HKDF) setKey(key []byte) {
	if len(key) > blockSize {
		k.hash.Reset()
		k.hash.Write(key)
		key = k.hash.Sum(k.state[:0])
	}
	k.inner = k.begin(k.inner, innerPad, key)
	k.outer = k.begin(k.outer, outerPad, key)
}

// begin replaces state with that after one block, of the key under a pad.
func (k *HKDF) begin(state, pad, key []byte) []byte {
	k.message = append(k.message[:0], pad...)
	subtle.XORBytes(k.message, pad, key)
	k.hash.Reset()
	k.hash.Write(k.message)
	state, _ = k.hash.AppendBinary(state[:0]) // never fails
	return state
}

// hmac is RFC 2104. It overwrites its last result.
func (k *HKDF) hmac(message []byte) []byte {
	digest := k.finish(k.inner, message)
	return k.finish(k.outer, append(k.message[:0], digest...))
}

// finish returns the digest of what begin hashed and a message. It pads as
// FIPS 180-4 does, since Sum copies so much that it costs another block.
func (k *HKDF) finish(state, message []byte) []byte {
	bits := 8 * uint64(blockSize+len(message))
	message = append(message, padding[:blockSize-(len(message)+8)%blockSize]...)
	k.message = binary.BigEndian.AppendUint64(message, bits)
	_ = k.hash.UnmarshalBinary(state) // its own
	k.hash.Write(k.message)
	k.state, _ = k.hash.AppendBinary(k.state[:0])
	return k.state[nameSize:][:k.size]
}
