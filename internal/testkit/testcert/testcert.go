// Package testcert makes certificates for tests.
package testcert

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/wgmux/wgmux/internal/carrier/tlsconf"
)

// A Cert is self-signed, so CertFile also serves as its CA file.
type Cert struct {
	CertFile, KeyFile string
	Pin               string
	Leaf              *x509.Certificate
}

// New writes a certificate for the loopback addresses and names to a temporary folder.
func New(t testing.TB, names ...string) Cert {
	t.Helper()
	return For(t, names, net.IPv4(127, 0, 0, 1), net.IPv6loopback)
}

// For is New for just these names and addresses.
func For(t testing.TB, names []string, addresses ...net.IP) Cert {
	t.Helper()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(err)
	template := &x509.Certificate{
		DNSNames:    names,
		IPAddresses: addresses,
		NotBefore:   time.Now().Add(-time.Hour),
		NotAfter:    time.Now().Add(time.Hour),
	}
	template.Subject.CommonName = rand.Text()
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	check(err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	check(err)
	leaf, err := x509.ParseCertificate(der)
	check(err)

	dir := t.TempDir()
	c := Cert{filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem"), tlsconf.PinOf(leaf).String(), leaf}
	check(os.WriteFile(c.CertFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), 0o600))
	check(os.WriteFile(c.KeyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}), 0o600))
	return c
}

// Replace moves next's files over c's, as a renewal does.
func (c Cert) Replace(t testing.TB, next Cert) {
	t.Helper()
	if err := errors.Join(os.Rename(next.CertFile, c.CertFile), os.Rename(next.KeyFile, c.KeyFile)); err != nil {
		t.Fatal(err)
	}
}
