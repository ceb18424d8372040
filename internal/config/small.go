//go:build small

package config

import (
	"crypto/ed25519"
	"encoding/base64"
	"log/slog"
	"strings"
)

var quicScheme, wasmScheme, waterScheme scheme

type modules struct{}

func (modules) close() {}

// ModuleOptions run no module in this build.
type ModuleOptions struct {
	Trust         []TrustKey
	AllowUnsigned bool
	CacheDir      string
	Logger        *slog.Logger
}

// A TrustKey is a minisign public key. This build checks nothing against it,
// but a client with one still takes the offers that need no module.
type TrustKey struct{ text string }

// String returns the key in the form that [ParseTrustKey] reads.
func (k TrustKey) String() string { return k.text }

// decodeTrustKey does without package minisign, which would link BLAKE2b.
func decodeTrustKey(text string) (TrustKey, bool) {
	const (
		algorithm = "Ed"
		idSize    = 8
	)
	line, rest, _ := strings.Cut(text, "\n")
	if strings.HasPrefix(line, "untrusted comment: ") {
		line = rest
	}
	key, err := base64.StdEncoding.DecodeString(line)
	if err != nil || len(key) != len(algorithm)+idSize+ed25519.PublicKeySize || !strings.HasPrefix(string(key), algorithm) {
		return TrustKey{}, false
	}
	return TrustKey{base64.StdEncoding.EncodeToString(key)}, true
}
