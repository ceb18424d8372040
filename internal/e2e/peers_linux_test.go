package e2e

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/wgmux/wgmux/internal/testkit/netlab"
)

// startPeer runs another project's program at both ends, in place of wgmux.
// One that is not known here is run as PROGRAM client|server LISTEN TARGET KEY,
// which a short script can turn into any program's own flags.
func (r *rig) startPeer(program string) (sidecars []*netlab.Process) {
	key, err := os.ReadFile(r.path("secret"))
	r.check(err)
	for _, end := range []struct {
		host           *netlab.Host
		role           string
		port           int
		listen, target string
		fields         [2]string // swgp-go's names for those two
	}{
		{r.Server, "server", 4000, ":4000", fmt.Sprint("127.0.0.1:", netlab.WireGuardPort), [2]string{"proxyListen", "wgEndpoint"}},
		{r.Client, "client", 51821, sidecar, netlab.Server4 + ":4000", [2]string{"wgListen", "proxyEndpoint"}},
	} {
		argv := []string{program, end.role, end.listen, end.target, string(key)}
		switch filepath.Base(program) {
		case "swgp-go":
			argv = []string{program, "-confPath", r.path(end.role + ".json")}
			r.check(os.WriteFile(argv[2], fmt.Appendf(nil,
				`{"%ss": [{"name": "peer", "proxyMode": "zero-overhead-2026", "mtu": 1500, "proxyPSK": %q, %q: %q, %q: %q}]}`,
				end.role, key, end.fields[0], end.listen, end.fields[1], end.target), 0o600))
		case "wg-obfuscator":
			argv = []string{program, "--source-lport", fmt.Sprint(end.port), "--target", end.target, "--key", "peer"}
		}
		sidecars = append(sidecars, end.host.Serve(end.port, argv...))
	}
	r.Client.WireGuard(netlab.TunnelOptions{Endpoint: sidecar})
	return sidecars
}
