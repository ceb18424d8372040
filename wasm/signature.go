package wasm

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"aead.dev/minisign"

	"github.com/wgmux/wgmux/wasm/internal/modfile"
)

// SignatureSuffix turns the path of a module into that of its signature.
const SignatureSuffix = modfile.SignatureSuffix

// A TrustKey is a minisign public key, whose modules may run.
type TrustKey struct{ key minisign.PublicKey }

// ParseTrustKey reads a minisign public key, or the file at path s that holds
// one. The error never quotes s, which may be a secret key given by mistake.
func ParseTrustKey(s string) (TrustKey, error) {
	var k TrustKey
	if k.key.UnmarshalText([]byte(strings.TrimSpace(s))) == nil {
		return k, nil
	}
	text, err := modfile.Read(s, modfile.MaxSignatureSize)
	if err != nil {
		return TrustKey{}, fmt.Errorf(`not a minisign public key (56 characters, from "RW"), nor a file that can be read: %w`, modfile.WithoutPath(err))
	}
	if k.key.UnmarshalText(text) != nil {
		return TrustKey{}, errors.New("the file does not hold a minisign public key; its name usually ends in .pub")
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

// The trusted comment. Verify skips fields that a later version may add.
const (
	commentPrefix = "wgmux-module "
	namePattern   = `[a-z0-9][a-z0-9_-]{0,63}`
)

var (
	validName    = regexp.MustCompile(`^` + namePattern + `$`)
	validComment = regexp.MustCompile(`^` + commentPrefix + `name=(` + namePattern + `) version=([0-9]+)( |$)`)
)

// Sign returns the content of a signature file for a module's code.
func Sign(code []byte, key minisign.PrivateKey, name string, version uint64) ([]byte, error) {
	if !validName.MatchString(name) {
		return nil, fmt.Errorf("the name %q must be 1 to 64 of a-z, 0-9, - and _, and begin with a letter or digit", name)
	}
	// A Reader signs the hash, as minisign does by default.
	hashed := minisign.NewReader(bytes.NewReader(code))
	if _, err := io.Copy(io.Discard, hashed); err != nil {
		return nil, err
	}
	comment := fmt.Sprintf("%sname=%s version=%d", commentPrefix, name, version)
	return hashed.SignWithComments(key, comment, "signature of a wgmux module"), nil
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
	if !strings.HasPrefix(s.TrustedComment, commentPrefix) {
		return Signature{Key: trust[i]}, nil
	}
	if fields := validComment.FindStringSubmatch(s.TrustedComment); fields != nil {
		if version, err := strconv.ParseUint(fields[2], 10, 64); err == nil {
			return Signature{trust[i], fields[1], version}, nil
		}
	}
	return Signature{}, fmt.Errorf("the signature's comment %.100q has no valid name and version", s.TrustedComment)
}
