package netlab

import (
	"cmp"
	"crypto/ecdh"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/wgmux/wgmux/internal/testkit/testenv"
)

// Addresses inside the tunnel, and the port that the server's WireGuard has.
const (
	ServerInside4 = "10.99.0.1"
	ServerInside6 = "fd99::1"
	ClientInside4 = "10.99.0.2"
	ClientInside6 = "fd99::2"
	WireGuardPort = 51820
)

// kernelVariable, if set, makes it a failure to fall back on wireguard-go.
const kernelVariable = "WGMUX_TEST_KERNEL"

// TunnelOptions describe the client's or the server's end of the tunnel.
type TunnelOptions struct {
	// Endpoint is the peer's "host:port", if it is known.
	Endpoint string
	// MTU is 1420 by default. A negative one is left out of [Host.ConfigFile].
	MTU int
	// FwMark is none by default.
	FwMark uint32
	// Full routes everything into the tunnel, which takes [Host.WgQuick].
	Full bool
	// Daemon is a command that serves the interface in the foreground, as
	// "wireguard-go -f" does, when [Host.WireGuard] adds its name.
	Daemon []string
}

// WireGuard brings the host's end up by hand: the kernel's if there is one,
// else wireguard-go. It returns the process that serves the interface, if any.
func (h *Host) WireGuard(o TunnelOptions) *Process {
	h.t.Helper()
	testenv.Program(h.t, "wg")
	if o.Daemon == nil && !h.addKernelLink() {
		o.Daemon = []string{WireGuardGo(h.t), "-f"}
	}
	var daemon *Process
	if o.Daemon != nil {
		daemon = h.Spawn(append(o.Daemon[:len(o.Daemon):len(o.Daemon)], h.Tunnel)...)
		daemon.WaitFor("WireGuard's control socket", func() bool {
			// The file comes before the listener, and wg(8) removes one that refuses it.
			conn, err := net.Dial("unix", h.controlSocket())
			if err == nil {
				conn.Close()
			}
			return err == nil
		})
	}
	h.feed(h.config(o, ""), "wg", "setconf", h.Tunnel, "/dev/stdin")
	inside4, inside6 := h.inside()
	h.IP("addr add %[2]s dev %[1]s\naddr add %[3]s dev %[1]s\nlink set %[1]s mtu %[4]d up", h.Tunnel, inside4, inside6, cmp.Or(o.MTU, 1420))
	return daemon
}

// ConfigFile writes a file for wg-quick, and returns its path.
func (h *Host) ConfigFile(o TunnelOptions) string {
	h.t.Helper()
	inside4, inside6 := h.inside()
	extra := fmt.Sprintf("Address = %s, %s\n", inside4, inside6)
	if o.MTU >= 0 {
		extra += fmt.Sprintln("MTU =", cmp.Or(o.MTU, 1420))
	}
	text := h.config(o, extra)
	path := filepath.Join(h.t.TempDir(), h.Tunnel+".conf")
	testenv.Check(h.t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// WgQuick runs the real wg-quick, with the action "up" or "down".
func (h *Host) WgQuick(action, configFile string) {
	h.t.Helper()
	testenv.Program(h.t, "nft")
	h.Run("env", "WG_QUICK_USERSPACE_IMPLEMENTATION="+WireGuardGo(h.t), testenv.Program(h.t, "wg-quick"), action, configFile)
	if _, err := os.Stat(h.controlSocket()); err == nil && os.Getenv(kernelVariable) != "" {
		h.t.Fatalf("%s is set, but wg-quick fell back on wireguard-go", kernelVariable)
	}
}

func (h *Host) addKernelLink() bool {
	h.t.Helper()
	_, err := h.Try("ip", "link", "add", h.Tunnel, "type", "wireguard")
	if err != nil && os.Getenv(kernelVariable) != "" {
		h.t.Fatalf("%s is set, but: %v", kernelVariable, err)
	}
	return err == nil
}

func (h *Host) config(o TunnelOptions, extra string) string {
	if h.role == "server" {
		extra += fmt.Sprintln("ListenPort =", WireGuardPort)
	}
	if o.FwMark != 0 {
		extra += fmt.Sprintln("FwMark =", o.FwMark)
	}
	allowed := "10.99.0.0/24, fd99::/64"
	if o.Full {
		allowed = "0.0.0.0/0, ::/0"
	}
	text := fmt.Sprintf("[Interface]\nPrivateKey = %s\n%s[Peer]\nPublicKey = %s\nAllowedIPs = %s\n", h.PrivateKey, extra, h.peer.PublicKey, allowed)
	if o.Endpoint != "" {
		text += fmt.Sprintln("Endpoint =", o.Endpoint)
	}
	return text
}

func (h *Host) inside() (v4, v6 string) {
	if h.role == "server" {
		return ServerInside4 + "/24", ServerInside6 + "/64"
	}
	return ClientInside4 + "/24", ClientInside6 + "/64"
}

func (h *Host) controlSocket() string { return "/var/run/wireguard/" + h.Tunnel + ".sock" }

func newKeys(t testing.TB) (private, public string) {
	t.Helper()
	key, err := ecdh.X25519().GenerateKey(rand.Reader)
	testenv.Check(t, err)
	return base64.StdEncoding.EncodeToString(key.Bytes()), base64.StdEncoding.EncodeToString(key.PublicKey().Bytes())
}
