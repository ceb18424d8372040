//go:build !small

package renew_test

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/wgmux/wgmux/internal/testkit/echotest"
	"github.com/wgmux/wgmux/internal/testkit/testcert"
	"github.com/wgmux/wgmux/internal/testkit/testenv"
	"github.com/wgmux/wgmux/transport/ws"
)

const pebbleConfig = `{"pebble": {
	"listenAddress": %q, "tlsPort": %s, "keyAlgorithm": "ecdsa",
	"certificate": "test/certs/localhost/cert.pem", "privateKey": "test/certs/localhost/key.pem",
	"profiles": {"shortlived": {"validityPeriod": %d}}
}}`

func askGo(t *testing.T, args ...string) string {
	out, err := exec.Command("go", append([]string{"-C", "testdata/pebble"}, args...)...).Output()
	if err != nil {
		testenv.Skip(t, "needs the Go module of Pebble: "+err.Error())
	}
	return strings.TrimSpace(string(out))
}

// startPebble runs Let's Encrypt's test authority, which validates at the port
// of listener, and returns its directory.
func startPebble(t *testing.T, listener string, lifetime time.Duration) string {
	address := testenv.Must(testenv.FreeAddress())
	_, port, _ := net.SplitHostPort(listener)
	config := filepath.Join(t.TempDir(), "pebble.json")
	testenv.Check(t, os.WriteFile(config, fmt.Appendf(nil, pebbleConfig, address, port, lifetime/time.Second), 0o600))
	pebble := exec.CommandContext(t.Context(), askGo(t, "tool", "-n", "pebble"), "-config", config)
	pebble.Dir = askGo(t, "list", "-m", "-f", "{{.Dir}}", "github.com/letsencrypt/pebble/v2")
	pebble.Env = []string{"PEBBLE_VA_NOSLEEP=1", "PEBBLE_WFE_NONCEREJECT=0", "PEBBLE_AUTHZREUSE=0"}
	t.Setenv("SSL_CERT_FILE", filepath.Join(pebble.Dir, "test/certs/pebble.minica.pem"))
	testenv.Check(t, pebble.Start())
	t.Cleanup(func() { _ = pebble.Wait() })
	waitFor(t, "Pebble", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	return "https://" + address + "/dir"
}

func waitFor(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("waited in vain for " + what)
		}
	}
}

func shown(address string) []*x509.Certificate {
	conn := testenv.Must(tls.Dial("tcp", address, &tls.Config{InsecureSkipVerify: true}))
	defer conn.Close()
	return conn.ConnectionState().PeerCertificates
}

// listen starts from a self-signed certificate for a name and an address.
func listen(t *testing.T, address, directory string) (testcert.Cert, *testenv.Log) {
	cert := testcert.For(t, []string{"localhost"}, net.IPv4(127, 0, 0, 1))
	log := new(testenv.Log)
	echotest.Serve(t, testenv.Must(ws.Listen(address, ws.ListenOptions{
		CertFile: cert.CertFile, KeyFile: cert.KeyFile, ACME: directory, Logger: slog.New(slog.NewTextHandler(log, nil)),
	})))
	return cert, log
}

func TestIssuedAndRenewedUnderOnePin(t *testing.T) {
	address := testenv.Must(testenv.FreeAddress())
	cert, log := listen(t, address, startPebble(t, address, 2*time.Second))
	candidate := testenv.Must(ws.Candidate(address, ws.Options{Pin: cert.Pin}))
	before := echotest.Dial(t, candidate)
	before.Check(32)

	last := cert.Leaf
	for issued := 1; issued <= 2; issued++ {
		waitFor(t, "a new certificate", func() bool { return !shown(address)[0].Equal(last) || log.Count("WARN") > 0 })
		chain := shown(address)
		last = chain[0]
		if len(chain) < 2 || last.CheckSignatureFrom(chain[1]) != nil {
			t.Fatalf("certificate %d is not from the authority:\n%s", issued, log)
		}
		if !slices.Equal(last.DNSNames, []string{"localhost"}) || last.VerifyHostname("127.0.0.1") != nil {
			t.Errorf("certificate %d is for %v and %v", issued, last.DNSNames, last.IPAddresses)
		}
		echotest.Dial(t, candidate).Check(32)
	}
	before.Check(32)
}

func TestAFailedChallengeLeavesTheListenerServing(t *testing.T) {
	address := testenv.Must(testenv.FreeAddress())
	closed := testenv.Must(testenv.FreeAddress())
	cert, log := listen(t, address, startPebble(t, closed, time.Hour))
	waitFor(t, "a warning", func() bool { return log.Count("is TCP port 443 open?") > 0 })
	if !shown(address)[0].Equal(cert.Leaf) {
		t.Error("the certificate has changed")
	}
	echotest.Dial(t, testenv.Must(ws.Candidate(address, ws.Options{Pin: cert.Pin}))).Check(32)
}
