package tlsconf

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"encoding/pem"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
)

// Server returns a configuration that presents the certificate in two PEM
// files, and follows changes to them. While they are unusable it keeps the
// last good certificate. The logger may be nil.
func Server(certFile, keyFile string, logger *slog.Logger) (*tls.Config, error) {
	if certFile == "" || keyFile == "" {
		return nil, errors.New("a TLS listener needs both a certificate file and a key file")
	}
	p := &keyPair{certFile: certFile, keyFile: keyFile, logger: cmp.Or(logger, slog.New(slog.DiscardHandler))}
	if err := p.load(); err != nil {
		return nil, err
	}
	return &tls.Config{GetCertificate: p.get, MinVersion: tls.VersionTLS12}, nil
}

type keyPair struct {
	certFile, keyFile string
	logger            *slog.Logger

	mu              sync.Mutex
	current         *tls.Certificate
	certPEM, keyPEM []byte // of current
	complaint       string // the last one logged
}

// get reads the files for each handshake. That costs less than the handshake's
// signature, and unlike a modification time it misses nothing.
func (p *keyPair) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	previous := p.current
	if err := p.load(); err == nil {
		p.complaint = ""
	} else if err.Error() != p.complaint {
		p.complaint = err.Error()
		p.logger.Warn("keeping the previous certificate", "error", err)
	}
	if p.current != previous {
		p.logger.Info("loaded a new certificate", "file", p.certFile)
	}
	return p.current, nil
}

func (p *keyPair) load() error {
	certPEM, err := os.ReadFile(p.certFile)
	if err != nil {
		return fmt.Errorf("reading the certificate: %w", err)
	}
	keyPEM, err := os.ReadFile(p.keyFile)
	if err != nil {
		return fmt.Errorf("reading the certificate's key: %w", err)
	}
	if p.current != nil && bytes.Equal(certPEM, p.certPEM) && bytes.Equal(keyPEM, p.keyPEM) {
		return nil
	}
	if cutShort(certPEM) {
		return fmt.Errorf("%s ends in the middle of a certificate", p.certFile)
	}
	cert, err := tls.X509KeyPair(certPEM, keyPEM)
	if err != nil {
		return fmt.Errorf("certificate %s with key %s: %w", p.certFile, p.keyFile, err)
	}
	p.current = &cert
	p.certPEM = certPEM
	p.keyPEM = keyPEM
	return nil
}

// cutShort finds half a block, which package tls would take for a shorter chain.
func cutShort(text []byte) bool {
	for {
		block, rest := pem.Decode(text)
		if block == nil {
			return bytes.Contains(rest, []byte("-----")) || bytes.HasSuffix(rest, []byte("-"))
		}
		text = rest
	}
}
