package e2e

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/wgmux/wgmux/internal/testkit/netlab"
	"github.com/wgmux/wgmux/internal/testkit/testcert"
	"github.com/wgmux/wgmux/internal/testkit/wasmtest"
	"github.com/wgmux/wgmux/internal/wg/wgstack"
	"github.com/wgmux/wgmux/transport"
)

const (
	patience = time.Minute
	sidecar  = "127.0.0.1:51821"
	mark     = 51820
)

// The relay's port for each scheme.
var ports = map[string]int{
	"udp": 4000, "lwo1": 4001, "lwo2": 4002, "veil": 4003, "tcp": 4004,
	"ss": 4005, "ws": 4006, "wasm": 4007, "awg": 4008, "http": 4009, "wss": 443, "https": 8443, "quic": 443,
}

// A rig is a lab whose server has WireGuard up.
type rig struct {
	*netlab.Lab
	t          testing.TB
	wgmux, dir string
	cert       testcert.Cert
	secret     bool   // whether programs started from now on get one
	module     string // for wasm://
}

func newRig(t testing.TB, options netlab.Options) *rig {
	t.Helper()
	r := &rig{Lab: netlab.New(t, options), t: t, wgmux: netlab.Wgmux(t), dir: t.TempDir(), cert: testcert.New(t)}
	var secret transport.Key
	rand.Read(secret[:])
	r.check(os.WriteFile(r.path("secret"), []byte(secret.String()), 0o600))
	r.Server.WireGuard(netlab.TunnelOptions{})
	return r
}

func (r *rig) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) path(name string) string { return filepath.Join(r.dir, name) }

// url is the client's for a host, or the relay's if host is empty.
func (r *rig) url(scheme, host string) string {
	address := net.JoinHostPort(host, strconv.Itoa(ports[scheme]))
	switch tls := scheme == "wss" || scheme == "https" || scheme == "quic"; {
	case scheme == "ss":
		address = "chacha20-ietf-poly1305:password@" + address
	case scheme == "awg":
		address += "?jc=4&jmin=40&jmax=90&s1=37&s2=118&s3=21&s4=14&h1=1100&h2=2200&h3=3300&h4=1500000000-1520000000"
	case scheme == "wasm":
		address += "?module=" + r.module
	case tls && host == "":
		address += "?cert=" + r.cert.CertFile + "&key=" + r.cert.KeyFile
	case tls:
		address += "?pin=" + r.cert.Pin
	}
	return scheme + "://" + address + "#" + scheme
}

// via returns the flags for candidates that are named after their schemes.
func (r *rig) via(host string, schemes ...string) (flags []string) {
	for _, scheme := range schemes {
		flags = append(flags, "--via", r.url(scheme, host))
	}
	return flags
}

// signModule builds one of the project's modules, for wasm:// to use.
func (r *rig) signModule(name string) {
	r.t.Helper()
	var err error
	r.module, err = wasmtest.Build(r.dir, "github.com/wgmux/wgmux/wasm/modules/"+name)
	r.check(err)
	r.Server.Run(r.wgmux, "module", "keygen", r.path("signer"))
	r.Server.Run(r.wgmux, "module", "sign", "--key", r.path("signer.key"), "--version", "1", r.module)
}

func (r *rig) keys() []string {
	return []string{"--client-key", r.Client.PublicKey, "--server-key", r.Server.PublicKey}
}

func (r *rig) command(name, role string, flags ...[]string) []string {
	argv := []string{r.wgmux, name, "--verbose", "--control", r.path(role + ".sock"), "--state-dir", r.path(role)}
	if r.secret {
		argv = append(argv, "--secret-file", r.path("secret"))
	}
	if r.module != "" {
		argv = append(argv, "--trust", r.path("signer.pub"))
	}
	return append(argv, slices.Concat(flags...)...)
}

func (r *rig) relay(schemes ...string) *netlab.Process {
	r.t.Helper()
	return r.relayAt("server", "", schemes...)
}

// relayAt listens on one of the server's addresses, or on all if host is empty.
func (r *rig) relayAt(role, host string, schemes ...string) *netlab.Process {
	r.t.Helper()
	flags := []string{"--forward", fmt.Sprint("127.0.0.1:", netlab.WireGuardPort)}
	for _, scheme := range schemes {
		flags = append(flags, "--listen", strings.Replace(r.url(scheme, ""), "://:", "://"+host+":", 1))
	}
	p := r.Server.Spawn(r.command("relay", role, flags, r.keys())...)
	waitForLog(p, "msg=listening")
	return p
}

func (r *rig) proxy(flags ...[]string) *netlab.Process {
	r.t.Helper()
	p := r.Client.Spawn(r.command("proxy", "client", []string{"--listen", sidecar}, slices.Concat(flags...))...)
	waitForLog(p, "point WireGuard here")
	return p
}

// client brings the client's WireGuard up, behind "proxy" or inside "tunnel".
func (r *rig) client(command string, flags ...[]string) *netlab.Process {
	r.t.Helper()
	flags = append(flags, r.keys())
	o := netlab.TunnelOptions{Endpoint: sidecar, MTU: 1280}
	if command == "tunnel" {
		o.Daemon = r.command(command, "client", flags...)
		return r.Client.WireGuard(o)
	}
	p := r.proxy(flags...)
	r.Client.WireGuard(o)
	return p
}

func waitForLog(p *netlab.Process, text string) {
	p.WaitFor(fmt.Sprintf("%q in the log", text), func() bool { return strings.Contains(p.Log(), text) })
}

type status struct {
	State, Selected, Endpoint string
	MTU, Commits, Oversize    int
	Candidates                []struct {
		Name, State, Error string
		Bonded             *struct {
			SendMbit    float64 `json:"send_mbit"`
			ReceiveMbit float64 `json:"receive_mbit"`
		}
	}
	Warnings []string
	Offers   []struct {
		Name, State string
		Version     int
	}
}

func (r *rig) status() (s status) {
	r.t.Helper()
	r.check(json.Unmarshal([]byte(r.Client.Run(r.wgmux, "status", "--json", "--control", r.path("client.sock"))), &s))
	return s
}

// connected waits until the client is on a candidate other than those named.
func (r *rig) connected(not ...string) (s status) {
	r.t.Helper()
	netlab.WaitFor(r.t, fmt.Sprint("a commit, other than to ", not), func() bool {
		r.Client.FirstPing(netlab.ServerInside4, 100*time.Millisecond) // an idle path is not judged
		s = r.status()
		return s.State == "connected" && !slices.Contains(not, s.Selected)
	})
	return s
}

// ping waits for a reply through the tunnel, in both families.
func (r *rig) ping(when string) {
	r.t.Helper()
	for i, addr := range []string{netlab.ServerInside4, netlab.ServerInside6} {
		took, ok := r.Client.FirstPing(addr, patience)
		if !ok {
			r.t.Fatalf("%s: no reply from %s; status: %+v", when, addr, r.status())
		}
		if i == 0 {
			r.t.Logf("%s: first reply after %v", when, took.Round(time.Millisecond))
		}
	}
}

// echo opens a TCP connection through the tunnel, to a server that repeats it.
func (r *rig) echo() wgstack.Echo {
	r.t.Helper()
	var listener net.Listener
	var client net.Conn
	var err error
	r.Server.Do(func() { listener, err = net.Listen("tcp", netlab.ServerInside4+":0") })
	r.check(err)
	defer listener.Close()
	r.Client.Do(func() { client, err = net.DialTimeout("tcp", listener.Addr().String(), patience) })
	r.check(err)
	r.t.Cleanup(func() { client.Close() })
	r.check(client.SetDeadline(time.Now().Add(2 * patience)))
	server, err := listener.Accept()
	r.check(err)
	r.t.Cleanup(func() { server.Close() })
	go func() { _, _ = io.Copy(server, server) }() // the client sees a failure
	return wgstack.Echo{Conn: client}
}

func keep(packets []netlab.Packet, wanted func(netlab.Packet) bool) []netlab.Packet {
	return slices.DeleteFunc(slices.Clone(packets), func(p netlab.Packet) bool { return !wanted(p) })
}

// none fails the test if there are any packets, and shows the first few.
func (r *rig) none(what string, packets []netlab.Packet) {
	r.t.Helper()
	if len(packets) > 0 {
		r.t.Errorf("%s: %d packets, starting with %v", what, len(packets), packets[:min(len(packets), 4)])
	}
}
