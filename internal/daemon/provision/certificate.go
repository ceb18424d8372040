package provision

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"net"
	"time"

	"github.com/wgmux/wgmux/internal/carrier/tlsconf"
)

// newCertificate makes a self-signed one, in PEM. Anyone can fetch it, so it
// says nothing but a name or an address. Clients go by its pin, and ignore its dates.
func newCertificate(name string) (cert, key string, pin tlsconf.Pin, err error) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return "", "", pin, err
	}
	now := time.Now()
	template := &x509.Certificate{
		NotBefore: now, NotAfter: now.AddDate(10, 0, 0), BasicConstraintsValid: true,
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	// Only one, or a visitor to one host would learn the others.
	template.Subject.CommonName = name[:min(len(name), 64)]
	if ip := net.ParseIP(name); ip != nil {
		template.IPAddresses = []net.IP{ip}
	} else {
		template.DNSNames = []string{name}
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	if err != nil {
		return "", "", pin, err
	}
	leaf, err := x509.ParseCertificate(certDER)
	if err != nil {
		return "", "", pin, err
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(private)
	return encodePEM("CERTIFICATE", certDER), encodePEM("PRIVATE KEY", keyDER), tlsconf.PinOf(leaf), err
}

func encodePEM(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}
