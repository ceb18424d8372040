package proxy

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/wgmux/wgmux/internal/testkit/echotest"
	"github.com/wgmux/wgmux/internal/testkit/testcert"
	"github.com/wgmux/wgmux/internal/testkit/testenv"
	"github.com/wgmux/wgmux/transport/tcp"
	"github.com/wgmux/wgmux/transport/ws"
)

// start runs a proxy, which is to listen at address.
func start(t *testing.T, address, program string, args ...string) {
	cmd := exec.CommandContext(t.Context(), testenv.Program(t, program), args...)
	testenv.Check(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	for range 3000 {
		if conn, err := net.Dial("tcp", address); err == nil {
			conn.Close()
			return
		}
		time.Sleep(10 * time.Millisecond)
	}
	t.Fatalf("%s did not start", program)
}

func startTinyproxy(t *testing.T, address string) {
	host, port, _ := net.SplitHostPort(address)
	config := filepath.Join(t.TempDir(), "tinyproxy.conf")
	testenv.Check(t, os.WriteFile(config, fmt.Appendf(nil, "Listen %s\nPort %s\nBasicAuth me hush\n", host, port), 0o600))
	start(t, address, "tinyproxy", "-d", "-c", config)
}

func startMicrosocks(t *testing.T, address string) {
	host, port, _ := net.SplitHostPort(address)
	start(t, address, "microsocks", "-i", host, "-p", port, "-u", "me", "-P", "hush")
}

func TestRealProxies(t *testing.T) {
	cert := testcert.New(t)
	secure := echotest.Serve(t, testenv.Must(ws.Listen("127.0.0.1:0", ws.ListenOptions{CertFile: cert.CertFile, KeyFile: cert.KeyFile})))
	plain := echotest.Serve(t, testenv.Must(tcp.Listen("127.0.0.1:0", tcp.ListenOptions{})))
	for scheme, start := range map[string]func(*testing.T, string){"http": startTinyproxy, "socks5": startMicrosocks} {
		t.Run(scheme, func(t *testing.T) {
			address := testenv.Must(testenv.FreeAddress())
			start(t, address)
			right := scheme + "://me:hush@" + address
			echotest.Dial(t, through(right, tcp.Candidate(plain))).Check(32, 1452, 0xffff)
			echotest.Dial(t, through(right, testenv.Must(ws.Candidate(secure, ws.Options{Pin: cert.Pin})))).Check(32, 1452, 0xffff)

			for _, c := range []struct{ url, target, want string }{
				{scheme + "://" + address, plain, "wants a password"},
				{scheme + "://me:wrong@" + address, plain, "refuses the user's name or password"},
				{right, testenv.Must(testenv.FreeAddress()), "cannot reach the relay"},
			} {
				if _, err := through(c.url, tcp.Candidate(c.target)).Connect(t.Context(), nil); !strings.Contains(fmt.Sprint(err), c.want) {
					t.Errorf("got %v, want %q", err, c.want)
				}
			}
		})
	}
}
