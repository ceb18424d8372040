package wasm

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"aead.dev/minisign"

	"github.com/wgmux/wgmux/internal/wasm/modfile"
)

// A TrustKey is a minisign public key, whose modules may run.
type TrustKey struct{ key minisign.PublicKey }

// ParseTrustKey reads a minisign public key, or the content of its .pub file.
// The error never quotes s, which may be a secret key given by mistake.
func ParseTrustKey(s string) (TrustKey, error) {
	var k TrustKey
	if k.key.UnmarshalText([]byte(strings.TrimSpace(s))) != nil {
		return TrustKey{}, errors.New(`not a minisign public key (56 characters, from "RW")`)
	}
	return k, nil
}

// String returns the key in the form that [ParseTrustKey] reads.
func (k TrustKey) String() string { return k.key.String() }

// ID returns the short name that minisign shows for the key.
func (k TrustKey) ID() string { return formatKeyID(k.key.ID()) }

func formatKeyID(id uint64) string { return fmt.Sprintf("%016X", id) }

// A Signature is what a trusted key has said about a module.
type Signature struct {
	Key TrustKey
	// Name and Version are empty and 0 for a signature by stock minisign.
	Name    string
	Version uint64
}

// Verify checks the content of a signature file against a module's code.
func Verify(code, signature []byte, trust []TrustKey) (Signature, error) {
	var s minisign.Signature
	if err := s.UnmarshalText(signature); err != nil {
		return Signature{}, fmt.Errorf("the signature is malformed: %w", err)
	}
	if !slices.ContainsFunc(trust, func(k TrustKey) bool { return k.key.ID() == s.KeyID }) {
		return Signature{}, fmt.Errorf("signed by key %s, which is not trusted", formatKeyID(s.KeyID))
	}
	// A zero key, which anyone can sign for, is the result of a failed parse.
	i := slices.IndexFunc(trust, func(k TrustKey) bool {
		return !k.key.Equal(minisign.PublicKey{}) && minisign.Verify(k.key, code, signature)
	})
	if i < 0 {
		return Signature{}, fmt.Errorf("the signature of key %s does not match: the module or its signature was altered", formatKeyID(s.KeyID))
	}
	name, version, err := modfile.ParseComment(s.TrustedComment)
	if err != nil {
		return Signature{}, err
	}
	return Signature{trust[i], name, version}, nil
}
