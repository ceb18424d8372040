package e2e

import (
	"crypto/rand"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/wgmux/wgmux/internal/testkit/netlab"
	"github.com/wgmux/wgmux/internal/testkit/testenv"
)

// buildApp builds testdata/app as a module of its own, which can import nothing internal.
func buildApp(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	testenv.Check(t, os.CopyFS(dir, os.DirFS("testdata/app")))
	for _, args := range [][]string{
		{"mod", "init", "example.com/app"},
		{"work", "init", ".", testenv.Must(filepath.Abs("../.."))},
		{"build", "-buildvcs=false", "-o", "app"},
	} {
		cmd := exec.Command("go", args...)
		cmd.Dir = dir
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("go %v: %v\n%s", args, err, out)
		}
	}
	return filepath.Join(dir, "app")
}

func TestAnAppNeedsOnlyALinkAndAKey(t *testing.T) {
	t.Parallel()
	s := newSite(t).withRelay(netlab.Server4)
	s.Censor(netlab.OnlyTCP443)
	s.serveEcho(netlab.ServerInside4 + ":7")
	sent := make([]byte, 1<<20)
	rand.Read(sent)
	s.client.write("/etc/sent", string(sent))
	s.client.write("/etc/key", s.client.PrivateKey)
	outside := s.Record()

	app := s.client.start(buildApp(t) + " /etc/wgmux/wg0.link /etc/key </etc/sent >/etc/received")
	s.check(app.Wait())
	if received := s.client.read("/etc/received"); received != string(sent) {
		t.Errorf("the echo of %d bytes differs, and has %d", len(sent), len(received))
	}
	if app.Log() != "over wss\n" {
		t.Errorf("the app says %q", app.Log())
	}
	s.noBareWireGuard(outside)
}

// serveEcho repeats what the first connection to an address of the server sends.
func (s *site) serveEcho(address string) {
	s.t.Helper()
	var listener net.Listener
	var err error
	s.server.Do(func() { listener, err = net.Listen("tcp", address) })
	s.check(err)
	s.t.Cleanup(func() { listener.Close() })
	go func() {
		if conn, err := listener.Accept(); err == nil {
			defer conn.Close()
			_, _ = io.Copy(conn, conn) // the client sees a failure
		}
	}()
}

func TestACommandNeedsOnlyALinkAndAKey(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"proxy", "tunnel"} {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			s := newSite(t).withRelay(netlab.Server4)
			s.Censor(netlab.OnlyTCP443)
			s.wgmux = netlab.Wgmux(t)
			s.dir = t.TempDir()
			outside := s.Record()

			flags := []string{"--link-file", s.client.root + "/etc/wgmux/wg0.link", "--client-key", s.client.PublicKey}
			wg := netlab.TunnelOptions{Endpoint: sidecar, MTU: 1280}
			if command == "proxy" {
				s.proxy(flags)
			} else {
				wg.Daemon = s.command(command, "client", flags)
			}
			s.client.WireGuard(wg)
			s.check(s.echo().Exchange(1 << 20))
			if got := s.status(); got.Selected != "wss" {
				t.Errorf("status: %+v", got)
			}
			s.noBareWireGuard(outside)
		})
	}
}
