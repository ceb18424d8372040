//go:build small

package config

import (
	"strings"
	"testing"

	"aead.dev/minisign"
)

func FuzzTrustKeysAreReadAsMinisignDoes(f *testing.F) {
	const comment = "untrusted comment: a key\n"
	key := "RWQ" + strings.Repeat("x", 53)
	for _, text := range []string{
		"", key, key + "\nmore", key[:52], key + "xxxx", "RU" + key[2:], "!" + key[1:],
		comment, comment + key + "\r\n", comment + key[:20] + "\n" + key[20:], comment + key + "\nmore", "other\n" + key,
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var want minisign.PublicKey
		err := want.UnmarshalText([]byte(text))
		if got, ok := decodeTrustKey(text); ok != (err == nil) || (ok && got.String() != want.String()) {
			t.Errorf("got %q, %v; minisign has %q, %v", got, ok, want, err)
		}
	})
}
