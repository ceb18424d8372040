// Package tlsconf makes the TLS configurations of clients and listeners.
// There is no way to turn verification off.
package tlsconf

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
)

// Client returns a configuration that verifies a server by the system's roots,
// or else by those in caFile, by a pin, or by both. A pin alone identifies the
// server, whatever the certificate's names and dates.
func Client(serverName, caFile, pin string) (*tls.Config, error) {
	config := &tls.Config{ServerName: serverName, MinVersion: tls.VersionTLS12}
	if caFile != "" {
		roots, err := os.ReadFile(caFile)
		if err != nil {
			return nil, fmt.Errorf("reading the CA file: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(roots) {
			return nil, fmt.Errorf("the CA file %s holds no certificate in PEM form", caFile)
		}
	}
	if pin == "" {
		return config, nil
	}
	want, err := parsePin(pin)
	if err != nil {
		return nil, err
	}
	config.InsecureSkipVerify = caFile == "" // VerifyConnection runs either way
	config.VerifyConnection = func(state tls.ConnectionState) error {
		// Only the leaf: the server has proved no other key.
		if leaf := state.PeerCertificates[0]; !want.matches(leaf) {
			return fmt.Errorf("the server's certificate has the pin %v, not %v: it has a new key, someone is intercepting, or its cover refused our secret or clock", PinOf(leaf), want)
		}
		return nil
	}
	return config, nil
}

// Explain adds a hint to the error of a client's handshake.
func Explain(err error) error {
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return fmt.Errorf("%w (a private certificate needs its CA or its pin; otherwise someone may be intercepting)", err)
	}
	if _, ok := errors.AsType[x509.HostnameError](err); ok {
		return fmt.Errorf("%w (set the server name to one that the certificate has)", err)
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return fmt.Errorf("%w (does this port speak TLS?)", err)
	}
	return err
}
