//go:build small

package config

import (
	"errors"
	"io"
	"log/slog"
	"os"
	"strings"

	"aead.dev/minisign"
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
type TrustKey struct{ key minisign.PublicKey }

// String returns the key in the form that [ParseTrustKey] reads.
func (k TrustKey) String() string { return k.key.String() }

// ParseTrustKey reads a key, or the file that holds one. The error never quotes
// s, which may be a secret key.
func ParseTrustKey(s string) (k TrustKey, err error) {
	text := []byte(strings.TrimSpace(s))
	if k.key.UnmarshalText(text) == nil {
		return k, nil
	}
	if file, err := os.Open(s); err == nil {
		defer file.Close()
		text, _ = io.ReadAll(io.LimitReader(file, 4<<10)) // what was cut short is no key
	}
	if k.key.UnmarshalText(text) != nil {
		return TrustKey{}, errors.New(`not a minisign public key (56 characters, from "RW"), nor a file that holds one`)
	}
	return k, nil
}
