//go:build linux && !race && routers

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wgmux/wgmux/internal/testkit/netlab"
	"github.com/wgmux/wgmux/internal/testkit/testenv"
)

// TestMIPS pairs each byte order with this machine's relay, so a fault cannot cancel out.
func TestMIPS(t *testing.T) {
	for arch, emulator := range map[string]string{"mips": "qemu-mips-static", "mipsle": "qemu-mipsel-static"} {
		t.Run(arch, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, netlab.Options{})
			r.secret = true
			schemes := []string{"veil", "lwo1", "lwo2", "awg", "ss", "tcp", "wss"}
			r.relay(schemes...)
			r.Client.WireGuard(netlab.TunnelOptions{Endpoint: sidecar, MTU: 1280})
			program := r.unpack(arch)
			for _, scheme := range schemes {
				argv := r.command("proxy", "client", []string{"--listen", sidecar}, r.via(netlab.Server4, scheme), r.keys())
				proxy := r.Client.Spawn(append([]string{testenv.Program(t, emulator), program}, argv[1:]...)...)
				waitForLog(proxy, "point WireGuard here")
				r.ping("over " + scheme)
				r.check(r.echo().Exchange(256 << 10))
				r.check(proxy.Stop())
				if strings.Contains(proxy.Log(), "level=WARN") {
					t.Errorf("over %s, there are warnings:\n%s", scheme, proxy.Log())
				}
			}
		})
	}
}

// unpack returns the program in the OpenWrt package for arch.
func (r *rig) unpack(arch string) string {
	r.t.Helper()
	packages := testenv.Must(filepath.Glob(os.Getenv("WGMUX_TEST_IPKS") + "/wgmux_*_" + arch + ".ipk"))
	if len(packages) != 1 {
		testenv.Skip(r.t, `needs $WGMUX_TEST_IPKS, the full path of a folder with what "cmd/wgmux/release ipk-mips ipk-mipsle" builds`)
	}
	r.Client.Run("tar", "-C", r.dir, "-xzf", packages[0], "./data.tar.gz")
	r.Client.Run("tar", "-C", r.dir, "-xzf", r.path("data.tar.gz"), "./usr/bin/wgmux")
	return r.path("usr/bin/wgmux")
}
