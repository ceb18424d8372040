//go:build !small

// Package renew keeps a listener's certificate issued, by ACME (RFC 8555) with
// the challenge that needs only the listener's own port (RFC 8737).
//
// It asks for the names and addresses of the certificate that is there, which
// at first is self-signed. It never changes the key, so pins stay right.
package renew

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"log/slog"
	"net/url"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/acme"
)

const (
	// Each pause after a failure is four times the last. That makes five tries
	// in the first hour, which is what Let's Encrypt allows.
	firstPause = 15 * time.Second
	maxPause   = 4 * time.Hour
	// maxSleep bounds what a change of the clock or of the file can delay.
	maxSleep     = 24 * time.Hour
	orderTimeout = 5 * time.Minute
)

// A Renewer looks after one certificate file.
type Renewer struct {
	directory string
	certFile  string
	current   func() (*tls.Certificate, error)
	logger    *slog.Logger
	challenge atomic.Pointer[tls.Certificate] // while the authority may ask for it
}

// New makes config, which presents what is in certFile, answer the challenges of
// the authority with that directory URL. The logger may be nil.
func New(directory, certFile string, config *tls.Config, logger *slog.Logger) (*Renewer, error) {
	if err := CheckDirectory(directory); err != nil {
		return nil, err
	}
	r := &Renewer{directory: directory, certFile: certFile, logger: cmp.Or(logger, slog.New(slog.DiscardHandler))}
	r.current = func() (*tls.Certificate, error) { return config.GetCertificate(nil) }
	config.GetConfigForClient = r.answer
	return r, nil
}

// CheckDirectory returns an error unless directory can be an authority's URL.
func CheckDirectory(directory string) error {
	if u, err := url.Parse(directory); err != nil || u.Scheme != "https" || u.Host == "" {
		return errors.New("want the https URL of an ACME directory")
	}
	return nil
}

// answer returns nil for any handshake but a challenge's.
func (r *Renewer) answer(hello *tls.ClientHelloInfo) (*tls.Config, error) {
	challenge := r.challenge.Load()
	if challenge == nil || !slices.Equal(hello.SupportedProtos, []string{acme.ALPNProto}) {
		return nil, nil
	}
	return &tls.Config{Certificates: []tls.Certificate{*challenge}, NextProtos: []string{acme.ALPNProto}, MinVersion: tls.VersionTLS12}, nil
}

// Run renews whenever that is due, until ctx ends.
func (r *Renewer) Run(ctx context.Context) {
	pause := firstPause
	for {
		wait, err := r.step(ctx)
		if err == nil {
			pause = firstPause
		} else if ctx.Err() == nil {
			r.logger.Warn("got no certificate by ACME; the present one stays", "error", err, "retry", pause)
			wait = pause
			pause = min(4*pause, maxPause)
		}
		select {
		case <-time.After(min(wait, maxSleep)):
		case <-ctx.Done():
			return
		}
	}
}

// step returns how long there is nothing to do.
func (r *Renewer) step(ctx context.Context) (time.Duration, error) {
	present, err := r.current()
	if err != nil {
		return 0, err
	}
	if wait := time.Until(dueAt(present.Leaf)); wait > 0 {
		return wait, nil
	}
	ctx, cancel := context.WithTimeout(ctx, orderTimeout)
	defer cancel()
	leaf, err := r.order(ctx, present)
	if err != nil {
		return 0, err
	}
	r.logger.Info("got a certificate by ACME", "file", r.certFile, "expires", leaf.NotAfter)
	// Whatever the clock says, or a wrong one would order without end.
	return max(lifetime(leaf)/3, time.Second), nil
}

func dueAt(leaf *x509.Certificate) time.Time {
	if selfSigned := bytes.Equal(leaf.RawIssuer, leaf.RawSubject); selfSigned {
		return time.Time{}
	}
	return leaf.NotAfter.Add(-lifetime(leaf) / 3)
}

func lifetime(leaf *x509.Certificate) time.Duration { return leaf.NotAfter.Sub(leaf.NotBefore) }
