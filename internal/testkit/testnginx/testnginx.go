// Package testnginx runs the real nginx on loopback.
package testnginx

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/wgmux/wgmux/internal/testkit/testenv"
)

const preamble = `
daemon off;
master_process off;
pid nginx.pid;
events {}
http {
	access_log off;
	client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;
`

// Start runs nginx until the test ends. In config, which is the inside of the
// http block, SECURE and PLAIN stand for the two addresses that it returns.
func Start(t *testing.T, config string) (secure, plain string) {
	program := testenv.Program(t, "nginx")
	dir := t.TempDir()
	secure, plain = freeAddresses()
	config = strings.NewReplacer("SECURE", secure, "PLAIN", plain).Replace(preamble + config + "}\n")
	testenv.Must(0, os.WriteFile(filepath.Join(dir, "nginx.conf"), []byte(config), 0o600))
	nginx := exec.CommandContext(t.Context(), program, "-p", dir, "-c", "nginx.conf", "-e", "stderr")
	nginx.Stderr = t.Output()
	testenv.Must(0, nginx.Start())
	t.Cleanup(func() { _ = nginx.Wait() })
	for range 3000 {
		if _, err := os.Stat(filepath.Join(dir, "nginx.pid")); err == nil { // written after the ports are open
			return secure, plain
		}
		time.Sleep(10 * time.Millisecond)
	}
	t.Fatal("nginx did not start")
	return "", ""
}

func freeAddresses() (a, b string) {
	first := testenv.Must(net.Listen("tcp", "127.0.0.1:0"))
	second := testenv.Must(net.Listen("tcp", "127.0.0.1:0"))
	defer first.Close()
	defer second.Close()
	return first.Addr().String(), second.Addr().String()
}
