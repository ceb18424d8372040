package kdf

import (
	"bytes"
	"crypto/hkdf"
	"crypto/sha1"
	"crypto/sha256"
	"hash"
	"math/rand/v2"
	"testing"
)

func TestEqualsStandardLibrary(t *testing.T) {
	source := rand.NewChaCha8([32]byte{})
	some := func(n int) []byte {
		b := make([]byte, n)
		_, _ = source.Read(b)
		return b
	}
	for _, newHash := range []func() hash.Hash{sha1.New, sha256.New} {
		k := New(newHash())
		for n := range 3 * blockSize { // each input at every length of padding
			got := some(1 + n)
			secret := some(n)
			salt := some(n * 5 % (3 * blockSize))
			info := some(n * 7 % (3 * blockSize))
			want, err := hkdf.Key(newHash, secret, salt, string(info), len(got))
			k.Derive(got, secret, salt, info)
			if err != nil || !bytes.Equal(got, want) {
				t.Fatalf("a secret of %d bytes: got %x, want %x, %v", n, got, want, err)
			}
		}
	}
}

func BenchmarkShadowsocksKey(b *testing.B) {
	k := New(sha1.New())
	key := make([]byte, 32)
	info := []byte("ss-subkey")
	b.ReportAllocs()
	for b.Loop() {
		k.Derive(key, key, key, info)
	}
}
