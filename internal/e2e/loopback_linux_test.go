package e2e

import (
	"crypto/rand"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/wgmux/wgmux/internal/testkit/netlab"
	"github.com/wgmux/wgmux/internal/testkit/testcert"
	"github.com/wgmux/wgmux/internal/wg/wire"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/relay"
	"github.com/wgmux/wgmux/transport/transporttest"
)

var loopbackKey = transport.Key{1}

// A loopback is a relay's process on 127.0.0.1, which takes no root. Behind it
// is a stand-in for WireGuard, as cheap for 10,000 peers as for one.
type loopback struct {
	t          testing.TB
	wgmux, dir string
	cert       testcert.Cert
	wireguard  *net.UDPConn
	addresses  map[string]string // by scheme
	process    *os.Process
}

func newLoopback(t testing.TB, schemes ...string) *loopback {
	l := &loopback{t: t, wgmux: netlab.Wgmux(t), dir: t.TempDir(), cert: testcert.New(t), addresses: map[string]string{}}
	var err error
	l.wireguard, err = net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	l.check(err)
	t.Cleanup(func() { l.wireguard.Close() })
	l.check(l.wireguard.SetReadBuffer(4 << 20))
	go standIn(l.wireguard)
	for _, scheme := range schemes {
		// An address of its own, where no other test can have taken the port.
		var host [2]byte
		rand.Read(host[:])
		l.addresses[scheme] = fmt.Sprintf("127.0.%d.%d:%d", host[0]|1, host[1], 4000+len(l.addresses))
	}
	return l
}

// strangers is the first index that the stand-in knows nothing of.
const strangers = 1 << 20

// peerKey is the key of the peer that has an index.
func peerKey(index uint32) (key transport.Key) {
	binary.BigEndian.PutUint32(key[:], index+1)
	return key
}

// standIn responds to initiations and repeats data. A peer has one index at both ends.
func standIn(conn *net.UDPConn) {
	for buffer := make([]byte, 2048); ; {
		n, from, err := conn.ReadFromUDPAddrPort(buffer)
		if err != nil {
			return
		}
		p := buffer[:n]
		if kind := wire.Classify(p); kind == wire.Junk || wire.Sender(p) >= strangers {
			continue
		} else if kind == wire.Initiation {
			p = transporttest.Response(wire.Sender(p), wire.Sender(p), peerKey(wire.Sender(p)))
		}
		_, _ = conn.WriteToUDPAddrPort(p, from) // the client tries again
	}
}

func (l *loopback) check(err error) {
	l.t.Helper()
	if err != nil {
		l.t.Fatal(err)
	}
}

func (l *loopback) path(name string) string { return filepath.Join(l.dir, name) }

// newSecret also writes it to the named file.
func (l *loopback) newSecret(name string) (s transport.Secret) {
	rand.Read(s[:])
	l.check(os.WriteFile(l.path(name), []byte(transport.Key(s).String()), 0o600))
	return s
}

// configure writes the config file: the listeners, and the given lines.
func (l *loopback) configure(lines ...string) {
	for scheme, address := range l.addresses {
		if scheme == "wss" || scheme == "quic" {
			address += "?cert=" + l.cert.CertFile + "&key=" + l.cert.KeyFile
		}
		lines = append(lines, fmt.Sprintf("Listen = %s://%s#%[1]s", scheme, address))
	}
	lines = append(lines, fmt.Sprint("Forward = ", l.wireguard.LocalAddr()), fmt.Sprint("ServerKey = ", loopbackKey), "Control = control")
	l.check(os.WriteFile(l.path("relay.conf"), []byte(strings.Join(lines, "\n")), 0o600))
}

// start runs the relay, after the given shell commands.
func (l *loopback) start(shell string) {
	cmd := exec.Command("/bin/sh", "-c", shell+"\n"+`exec "$0" relay -v --config relay.conf 2>log`, l.wgmux)
	cmd.Dir = l.dir
	l.check(cmd.Start())
	l.process = cmd.Process
	l.t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		if l.t.Failed() {
			l.t.Log(l.log())
		}
	})
	netlab.WaitFor(l.t, "the relay", func() bool { return strings.Contains(l.log(), "msg=listening") })
}

func (l *loopback) log() string {
	text, _ := os.ReadFile(l.path("log"))
	return string(text)
}

// reload reports whether the relay took the new settings.
func (l *loopback) reload() bool {
	before := len(l.log())
	l.check(l.process.Signal(syscall.SIGHUP))
	netlab.WaitFor(l.t, "the reload", func() bool { return strings.Contains(l.log()[before:], "reloaded") })
	return !strings.Contains(l.log()[before:], "not reloaded")
}

type relayStatus struct {
	relay.Stats
	Rejected map[string]int
	Secrets  []struct{ Sessions int }
}

func parseRelayStatus(t testing.TB, text []byte) relayStatus {
	var s struct{ Relay relayStatus }
	if err := json.Unmarshal(text, &s); err != nil {
		t.Fatal(err)
	}
	return s.Relay
}

func (l *loopback) status() relayStatus {
	text, err := exec.Command(l.wgmux, "status", "--json", "--control", l.path("control")).Output()
	l.check(err)
	return parseRelayStatus(l.t, text)
}

func (l *loopback) proc(name string) string {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", l.process.Pid, name))
	l.check(err)
	return string(text)
}

// peakMiB returns the most that the relay has had resident.
func (l *loopback) peakMiB() (size float64) {
	_, rest, _ := strings.Cut(l.proc("status"), "VmHWM:")
	_, err := fmt.Sscan(rest, &size)
	l.check(err)
	return size / 1024
}
