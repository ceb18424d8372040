package main

import (
	"os/exec"
	"strings"
	"testing"
)

func dependencies(t *testing.T, packages ...string) string {
	t.Helper()
	cmd := exec.Command("go", append([]string{"list", "-deps"}, packages...)...)
	cmd.Dir = "../.."
	cmd.Env = append(cmd.Environ(), "GOOS=linux")
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("go list: %v\n%s", err, out)
	}
	return string(out)
}

// The command links everything, which shows that the names are still right.
func TestAnAppWithOnlyLWOLinksLittle(t *testing.T) {
	command := dependencies(t, "./cmd/wgmux")
	app := dependencies(t, "./lwo", "./multiplexer", "./bypass", "./firewall", "./transport/wgbind", "./transport/relay")
	for _, heavy := range []string{"wazero", "minisign", "quic-go", "websocket", "nftables", "internal/daemon/admin/metrics", "net/http", "crypto/tls", "cobra"} {
		if !strings.Contains(command, heavy) {
			t.Errorf("not even the command links %s", heavy)
		}
		if strings.Contains(app, heavy) {
			t.Errorf("an app with only LWO links %s", heavy)
		}
	}
}
