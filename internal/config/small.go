//go:build small

package config

import (
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"io"
	"log/slog"
	"os"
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

// ParseTrustKey reads a key, or the file that holds one. The error never quotes
// s, which may be a secret key.
func ParseTrustKey(s string) (TrustKey, error) {
	if k, ok := decodeTrustKey(strings.TrimSpace(s)); ok {
		return k, nil
	}
	if file, err := os.Open(s); err == nil {
		defer file.Close()
		text, _ := io.ReadAll(io.LimitReader(file, 4<<10)) // what was cut short is no key
		if k, ok := decodeTrustKey(string(text)); ok {
			return k, nil
		}
	}
	return TrustKey{}, errors.New(`not a minisign public key (56 characters, from "RW"), nor a file that holds one`)
}

// decodeTrustKey does without package minisign, which would link BLAKE2b.
func decodeTrustKey(text string) (TrustKey, bool) {
	const algorithm, idSize = "Ed", 8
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
