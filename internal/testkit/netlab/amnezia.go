package netlab

import (
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/wgmux/wgmux/internal/testkit/testenv"
)

var (
	amneziaWGGo = sync.OnceValues(func() ([]byte, error) { return buildAmnezia("github.com/amnezia-vpn/amneziawg-go") })
	amneziaPeer = sync.OnceValues(func() ([]byte, error) { return buildAmnezia(".") })
)

func buildAmnezia(pkg string) ([]byte, error) {
	root, err := moduleRoot()
	if err != nil {
		return nil, err
	}
	return build(filepath.Join(root, "internal", "testkit", "netlab", "testdata", "amneziawg"), pkg)
}

// AmneziaPeer returns the path of the program in testdata/amneziawg, which runs
// amneziawg-go without privilege.
func AmneziaPeer(t testing.TB) string {
	t.Helper()
	return installAmnezia(t, "amneziapeer", amneziaPeer)
}

func installAmnezia(t testing.TB, name string, built func() ([]byte, error)) string {
	t.Helper()
	program, err := built()
	if err != nil {
		testenv.Skip(t, "needs the Go module of amneziawg-go: "+err.Error())
	}
	return writeProgram(t, name, program)
}

// AmneziaWG brings the host's tunnel up on the stock amneziawg-go program, from
// the text of a config. It routes only the networks of that config's addresses.
func (h *Host) AmneziaWG(config string) *Process {
	h.t.Helper()
	socket := "/var/run/amneziawg/" + h.Tunnel + ".sock"
	h.t.Cleanup(func() { os.Remove(socket) })
	daemon := h.Spawn(installAmnezia(h.t, "amneziawg-go", amneziaWGGo), "-f", h.Tunnel)
	var control net.Conn
	daemon.WaitFor("amneziawg-go's control socket", func() bool {
		control, _ = net.Dial("unix", socket)
		return control != nil
	})
	defer control.Close()
	settings, commands := h.translate(config)
	fmt.Fprintf(control, "set=1\n%s\n", settings)
	const success = "errno=0\n"
	answer := make([]byte, len(success))
	if _, err := io.ReadFull(control, answer); err != nil || string(answer) != success {
		h.t.Fatalf("amneziawg-go answers %q, %v to\n%s", answer, err, settings)
	}
	h.IP("%slink set %s up", commands, h.Tunnel)
	return daemon
}

// translate does the work of awg-quick, for "Key = Value" lines. It returns
// settings for the control socket, and commands for ip(8).
func (h *Host) translate(config string) (settings, commands string) {
	h.t.Helper()
	names := map[string]string{"ListenPort": "listen_port", "PersistentKeepalive": "persistent_keepalive_interval"}
	for line := range strings.Lines(config) {
		key, value, found := strings.Cut(strings.TrimSpace(line), " = ")
		switch {
		case !found || key == "DNS":
		case strings.HasSuffix(key, "Key"):
			raw, err := base64.StdEncoding.DecodeString(value)
			testenv.Check(h.t, err)
			settings += fmt.Sprintf("%s_key=%x\n", strings.ToLower(strings.TrimSuffix(key, "Key")), raw)
		case key == "AllowedIPs":
			settings += "allowed_ip=" + strings.ReplaceAll(value, ", ", "\nallowed_ip=") + "\n"
		case key == "Address":
			for address := range strings.SplitSeq(value, ", ") {
				commands += fmt.Sprintf("addr add %s dev %s\n", address, h.Tunnel)
			}
		case key == "MTU":
			commands += fmt.Sprintf("link set %s mtu %s\n", h.Tunnel, value)
		case names[key] != "":
			settings += names[key] + "=" + value + "\n"
		default:
			settings += strings.ToLower(key) + "=" + value + "\n"
		}
	}
	return settings, commands
}
