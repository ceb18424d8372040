package tlsconf

import (
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"os"
	"strings"
)

// A Pin is the SHA-256 of a certificate's public key (its SubjectPublicKeyInfo),
// or of the whole certificate.
type Pin [sha256.Size]byte

// PinOf returns the pin of cert's public key, which outlasts a renewal with the same key.
func PinOf(cert *x509.Certificate) Pin { return sha256.Sum256(cert.RawSubjectPublicKeyInfo) }

// String returns a form that needs no escaping in a URL.
func (p Pin) String() string { return hex.EncodeToString(p[:]) }

func (p Pin) matches(cert *x509.Certificate) bool {
	return p == PinOf(cert) || p == sha256.Sum256(cert.Raw)
}

// ComparePin returns the pin of the first certificate in a PEM file, and whether
// a client that has the given pin would accept that certificate.
func ComparePin(pin, certFile string) (actual Pin, matches bool, err error) {
	want, err := parsePin(pin)
	if err != nil {
		return actual, false, err
	}
	rest, err := os.ReadFile(certFile)
	if err != nil {
		return actual, false, err
	}
	block, rest := pem.Decode(rest)
	for block != nil && block.Type != "CERTIFICATE" {
		block, rest = pem.Decode(rest)
	}
	if block == nil {
		return actual, false, errors.New("the file holds no certificate")
	}
	leaf, err := x509.ParseCertificate(block.Bytes)
	if err != nil {
		return actual, false, err
	}
	return PinOf(leaf), want.matches(leaf), nil
}

// parsePin reads hex with or without colons, or either alphabet of base64,
// after an optional "sha256:", "sha256/" or "sha256//".
func parsePin(s string) (Pin, error) {
	// Base64 can start with a slash, so only its length tells where a prefix ends.
	for _, prefix := range []string{"", "sha256:", "sha256/", "sha256//"} {
		if len(s) < len(prefix) || !strings.EqualFold(s[:len(prefix)], prefix) {
			continue
		}
		if raw := decodePin(s[len(prefix):]); len(raw) == sha256.Size {
			return Pin(raw), nil
		}
	}
	return Pin{}, errors.New("the pin is not a SHA-256 hash: want 64 hex digits or 44 characters of base64")
}

func decodePin(s string) []byte {
	if raw, err := hex.DecodeString(strings.ReplaceAll(s, ":", "")); err == nil {
		return raw
	}
	// A URL's query turns '+' into a blank.
	s = strings.NewReplacer(" ", "+", "-", "+", "_", "/").Replace(strings.TrimSuffix(s, "="))
	if raw, err := base64.RawStdEncoding.DecodeString(s); err == nil {
		return raw
	}
	return nil
}
