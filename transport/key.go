package transport

import (
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"
)

// A Key is a WireGuard public key.
type Key [32]byte

// ParseKey reads a key as wg(8) prints it. The error never quotes s, which
// may be a private key given by mistake.
func ParseKey(s string) (Key, error) {
	raw, err := base64.StdEncoding.Strict().DecodeString(strings.TrimSpace(s))
	if err != nil || len(raw) != len(Key{}) {
		return Key{}, errors.New("not a key: want 44 characters of base64 that end in =")
	}
	return Key(raw), nil
}

// String returns the key as wg(8) prints it.
func (k Key) String() string { return base64.StdEncoding.EncodeToString(k[:]) }

// MarshalText encodes the key as String does.
func (k Key) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// UnmarshalText reads a key as [ParseKey] does.
func (k *Key) UnmarshalText(text []byte) (err error) {
	*k, err = ParseKey(string(text))
	return err
}

// A Secret is 32 random bytes that a relay shares with its clients. The zero
// value means none. Printing or logging one does not reveal it, unless it is in
// an unexported field. To store one, encode its bytes.
type Secret [32]byte

// ParseSecret reads a secret as "wg genpsk" prints it.
func ParseSecret(s string) (Secret, error) {
	key, err := ParseKey(s)
	if err == nil && key == (Key{}) {
		err = errors.New("the key is all zeros")
	}
	return Secret(key), err
}

// Token returns the bearer token that stands for s in HTTP. A reverse proxy
// that reads it cannot work back to s.
func (s Secret) Token() string {
	token, _ := hkdf.Key(sha256.New, s[:], nil, "wgmux token v1", 24) // fails only on size
	return base64.RawURLEncoding.EncodeToString(token)
}

const redacted = "(secret)"

// Format prints a placeholder, whatever the verb.
func (Secret) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, redacted) }

// LogValue logs a placeholder.
func (Secret) LogValue() slog.Value { return slog.StringValue(redacted) }

// MarshalText fails, since loggers encode whole structs as JSON. A placeholder
// would lose the secret, unnoticed, for whoever meant to store it.
func (Secret) MarshalText() ([]byte, error) {
	return nil, errors.New("a Secret is never encoded; to store one, encode its bytes")
}
