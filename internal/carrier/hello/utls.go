//go:build !small

package hello

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"time"

	utls "github.com/refraction-networking/utls"

	"github.com/wgmux/wgmux/internal/carrier/cover"
	"github.com/wgmux/wgmux/internal/carrier/web"
)

func profilesOf(name string) ([]profile, error) {
	chrome := mimic(web.Chrome, chromeSpec)
	firefox := mimic(web.Firefox, firefoxSpec)
	safari := mimic(web.Safari, safariSpec)
	switch name {
	case "":
		// Only Safari's hello has no extension that nDPI takes for a risk.
		return []profile{safari, chrome, firefox}, nil
	case chromeName:
		return []profile{chrome}, nil
	case firefoxName:
		return []profile{firefox}, nil
	case safariName:
		return []profile{safari}, nil
	case goName:
		return []profile{goProfile}, nil
	}
	c, err := loadCapture(name)
	if err != nil {
		return nil, err
	}
	return []profile{mimic(c.browser, c.spec)}, nil
}

// mimic asks for a new spec each time, since a handshake leaves its keys in it.
func mimic(browser web.Browser, newSpec func() (*utls.ClientHelloSpec, error)) profile {
	shake := func(ctx context.Context, c *Client, conn net.Conn) (net.Conn, error) {
		spec, err := newSpec()
		if err != nil {
			return nil, err
		}
		var refusal error
		secured, err := prepare(conn, spec, &utls.Config{
			ServerName: c.config.ServerName, RootCAs: c.config.RootCAs, InsecureSkipVerify: c.config.InsecureSkipVerify,
			DynamicRecordSizingDisabled: c.config.DynamicRecordSizingDisabled,
			VerifyConnection: func(state utls.ConnectionState) error {
				refusal = c.verify(state)
				return refusal
			},
		})
		if err != nil {
			return nil, err
		}
		if hello := secured.HandshakeState.Hello; len(c.token) >= cover.MinToken {
			hello.SessionId = cover.Prove(hello.Raw, c.token, time.Now())
		}
		err = secured.HandshakeContext(ctx)
		if err != nil && refusal == nil {
			return nil, translate(err)
		}
		return secured, err
	}
	return profile{browser, shake}
}

// prepare builds the hello, and sends nothing.
func prepare(conn net.Conn, spec *utls.ClientHelloSpec, config *utls.Config) (_ *utls.UConn, err error) {
	defer func() {
		// uTLS asserts that a spec is sound, and a capture may come from anyone's link.
		if r := recover(); r != nil {
			err = fmt.Errorf("%v", r)
		}
	}()
	secured := utls.UClient(conn, config, utls.HelloCustom)
	if err := secured.ApplyPreset(spec); err != nil {
		return nil, err
	}
	return secured, secured.BuildHandshakeState()
}

// verify checks the version too, since a capture may offer older ones.
func (c *Client) verify(state utls.ConnectionState) error {
	if state.Version < c.config.MinVersion {
		return errors.New("the server speaks only " + tls.VersionName(state.Version))
	}
	if c.config.VerifyConnection == nil {
		return nil
	}
	return c.config.VerifyConnection(tls.ConnectionState{PeerCertificates: state.PeerCertificates})
}

// translate returns the error that package tls would, and marks a cut.
func translate(err error) error {
	if refusal, ok := errors.AsType[*utls.CertificateVerificationError](err); ok {
		return &tls.CertificateVerificationError{UnverifiedCertificates: refusal.UnverifiedCertificates, Err: refusal.Err}
	}
	if header, ok := errors.AsType[utls.RecordHeaderError](err); ok {
		err = tls.RecordHeaderError{Msg: header.Msg, RecordHeader: header.RecordHeader}
	}
	return cutError{err}
}
