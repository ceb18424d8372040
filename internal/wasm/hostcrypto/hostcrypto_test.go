package hostcrypto

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha1"
	"crypto/sha256"
	"hash"
	"math/rand/v2"
	"testing"

	"golang.org/x/crypto/chacha20poly1305"

	"github.com/wgmux/wgmux/internal/testkit/testenv"
	"github.com/wgmux/wgmux/internal/wasm/abi"
)

var source = rand.NewChaCha8([32]byte{})

func random(n int) []byte {
	b := make([]byte, n)
	_, _ = source.Read(b)
	return b
}

func TestHKDFEqualsTheStandardOne(t *testing.T) {
	var k HKDF
	for algorithm, h := range map[uint32]func() hash.Hash{abi.SHA1: sha1.New, abi.SHA256: sha256.New} {
		for n := range 200 {
			secret := random(n * 7 % 150)
			salt := random(n)
			info := random(n % 80)
			got := make([]byte, 1+n*25)
			want, _ := hkdf.Key(h, secret, salt, string(info), len(got))
			if err := k.Derive(algorithm, got, secret, salt, info); err != nil || !bytes.Equal(got, want) {
				t.Fatalf("hash %d, case %d: differs, error %v", algorithm, n, err)
			}
		}
	}
	if k.Derive(abi.SHA1, nil, make([]byte, maxInput+1), nil, nil) == nil {
		t.Error("too long an input was accepted")
	}
	if k.Derive(abi.SHA1, make([]byte, 255*20+1), nil, nil, nil) == nil || k.Derive(9, nil, nil, nil, nil) == nil {
		t.Error("too long an output, or an unknown hash, was accepted")
	}
}

// The keys are prefixes of each other, and more than are remembered.
func TestCiphersKeepKeysApart(t *testing.T) {
	var c Ciphers
	nonce := random(12)
	additional := random(5)
	plaintext := random(100)
	for i := range 40 {
		key := append(bytes.Repeat([]byte{byte(i % 5)}, 16), make([]byte, 16)...)
		for _, size := range []int{16, 24, 32, 0} {
			var reference cipher.AEAD
			algorithm := uint32(abi.AESGCM)
			if size == 0 {
				algorithm = abi.ChaCha20Poly1305
				size = 32
				reference, _ = chacha20poly1305.New(key)
			} else {
				block, _ := aes.NewCipher(key[:size])
				reference, _ = cipher.NewGCM(block)
			}
			box := append(bytes.Clone(plaintext), make([]byte, abi.TagSize)...)
			if err := c.Seal(algorithm, key[:size], nonce, additional, box); err != nil || !bytes.Equal(box, reference.Seal(nil, nonce, plaintext, additional)) {
				t.Fatalf("cipher %d with %d bytes of key: differs, error %v", algorithm, size, err)
			}
			if ok, _ := c.Open(algorithm, key[:size], nonce, nil, bytes.Clone(box)); ok {
				t.Fatal("opened with other additional data")
			}
			if ok, _ := c.Open(algorithm, key[:size], nonce, additional, box); !ok || !bytes.HasPrefix(box, plaintext) {
				t.Fatal("did not open")
			}
		}
	}
	if c.Seal(0, nil, nonce, nil, random(16)) == nil || c.Seal(abi.AESGCM, random(33), nonce, nil, random(16)) == nil {
		t.Error("an unknown cipher, or too long a key, was accepted")
	}
}

func TestNoAllocationWithAKnownKey(t *testing.T) {
	if testenv.Race {
		t.Skip("under the race detector, saving a hash's state allocates")
	}
	var c Ciphers
	var k HKDF
	key := random(32)
	nonce := random(12)
	secret := random(32)
	box := random(1420)
	allocations := testing.AllocsPerRun(100, func() {
		_ = k.Derive(abi.SHA256, key, secret, nonce, nil)
		_ = c.Seal(abi.AESGCM, key, nonce, nil, box)
		_, _ = c.Open(abi.AESGCM, key, nonce, nil, box)
	})
	if allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}
