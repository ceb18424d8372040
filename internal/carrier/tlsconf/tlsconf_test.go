package tlsconf_test

import (
	"crypto/sha256"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/wgmux/wgmux/internal/carrier/tlsconf"
	"github.com/wgmux/wgmux/internal/testkit/testcert"
	"github.com/wgmux/wgmux/internal/testkit/testenv"
)

func handshake(server *tls.Config, name, ca, pin string) error {
	config, err := tlsconf.Client(name, ca, pin)
	if err != nil {
		return err
	}
	l := testenv.Must(tls.Listen("tcp", "127.0.0.1:0", server))
	defer l.Close()
	go func() {
		if conn, err := l.Accept(); err == nil {
			_ = conn.(*tls.Conn).Handshake()
			conn.Close()
		}
	}()
	conn := testenv.Must(net.Dial("tcp", l.Addr().String()))
	defer conn.Close()
	return tlsconf.Explain(tls.Client(conn, config).Handshake())
}

func TestVerification(t *testing.T) {
	cert, other := testcert.New(t, "a.test"), testcert.New(t, "a.test")
	// Anyone can append the pinned certificate to a chain.
	chain := slices.Concat(testenv.Must(os.ReadFile(cert.CertFile)), testenv.Must(os.ReadFile(other.CertFile)))
	chainFile := cert.CertFile + ".chain"
	testenv.Must(0, os.WriteFile(chainFile, chain, 0o600))
	server := testenv.Must(tlsconf.Server(chainFile, cert.KeyFile, nil))
	for _, c := range []struct{ what, name, ca, pin, want string }{
		{"CA", "a.test", cert.CertFile, "", ""},
		{"pin, with any name", "b.test", "", cert.Pin, ""},
		{"fingerprint", "a.test", "", fmt.Sprintf("%X", sha256.Sum256(cert.Leaf.Raw)), ""},
		{"CA and pin", "a.test", cert.CertFile, cert.Pin, ""},
		{"system roots", "a.test", "", "", "x509"},
		{"wrong CA", "a.test", other.CertFile, "", "needs its CA or its pin"},
		{"wrong name", "b.test", cert.CertFile, "", "set the server name"},
		{"wrong pin", "a.test", "", other.Pin, "has the pin " + cert.Pin},
		{"CA and wrong pin", "a.test", cert.CertFile, other.Pin, "has the pin " + cert.Pin},
		{"wrong CA and pin", "a.test", other.CertFile, cert.Pin, "unknown authority"},
		{"malformed pin", "a.test", "", "abc", "not a SHA-256"},
		{"key as CA", "a.test", cert.KeyFile, "", "holds no certificate"},
	} {
		if err := handshake(server, c.name, c.ca, c.pin); (err == nil) != (c.want == "") || !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s: got %v, want %q", c.what, err, c.want)
		}
	}
}

func TestRenewal(t *testing.T) {
	old, next := testcert.New(t), testcert.New(t)
	var log strings.Builder
	server := testenv.Must(tlsconf.Server(old.CertFile, old.KeyFile, slog.New(slog.NewTextHandler(&log, nil))))
	cert, key := testenv.Must(os.ReadFile(next.CertFile)), testenv.Must(os.ReadFile(next.KeyFile))
	for _, step := range []struct {
		what, file string
		text       []byte
		want       testcert.Cert
	}{
		{"an empty file", old.CertFile, nil, old},
		{"the certificate before its key", old.CertFile, cert, old},
		{"half a chain", old.CertFile, slices.Concat(cert, cert[:100]), old},
		{"the key, with half a chain", old.KeyFile, key, old},
		{"both", old.CertFile, cert, next},
		{"half a key", old.KeyFile, key[:100], next},
	} {
		testenv.Must(0, os.WriteFile(step.file, step.text, 0o600))
		for range 2 {
			if got := testenv.Must(server.GetCertificate(nil)); !got.Leaf.Equal(step.want.Leaf) {
				t.Errorf("wrong certificate after %s", step.what)
			}
		}
	}
	if n := strings.Count(log.String(), "keeping the previous"); n != 4 {
		t.Errorf("want one warning for each of 4 causes, got:\n%s", log.String())
	}
	if _, err := tlsconf.Server(old.CertFile, old.KeyFile, nil); err == nil {
		t.Error("broken files were accepted at the start")
	}
}
