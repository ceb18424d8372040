package e2e

import (
	"net"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/wgmux/wgmux/internal/testkit/netlab"
	"github.com/wgmux/wgmux/internal/testkit/testcert"
	"github.com/wgmux/wgmux/internal/testkit/testenv"
)

var halves = []string{"0.0.0.0/0, ::/0", "0.0.0.0/1, 128.0.0.0/1, ::/1, 8000::/1"}

func TestUpWithEachKindOfRouting(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		host   string
		edits  []string
		flags  string
		censor netlab.Censor
	}{
		"default routes and SaveConfig": {host: netlab.Server6, edits: with("SaveConfig = true", "FwMark = 0x77"), flags: "--kill-switch"},
		"halves over UDP":               {host: netlab.Server4, edits: halves},
		"halves over TCP and IPv6":      {host: netlab.Server6, edits: halves, flags: "--kill-switch", censor: netlab.NoUDP},
		"no table, and hooks' routes": {host: netlab.Server4, censor: netlab.NoUDP, edits: with("Table = off",
			"PostUp = ip route add 0.0.0.0/1 dev %i; ip route add 128.0.0.0/1 dev %i; ip route add ::/1 dev %i")},
		"a table, and hooks' rules": {host: netlab.Server4, edits: with("Table = 7",
			"PostUp = ip rule add priority 5 table 7; ip -6 rule add priority 5 table 7",
			"PostUp = ip rule add priority 4 to 192.0.2.0/24 table main", "PreDown = ip rule del priority 4 table main",
			"PreDown = ip rule del table 7; ip -6 rule del table 7")},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t).withRelay(c.host)
			s.Censor(c.censor)
			s.client.writeWireGuard(directly, c.edits...)
			config := s.client.read(wg0)
			before := s.client.network()
			outside := s.Record()
			up := s.client.start("wgmux up wg0 " + c.flags)
			s.carries(up)
			// Only the relay's own ports go around the tunnel, not its whole address.
			if route := s.client.IP("route get %s", c.host); !strings.Contains(route, "dev wg0") {
				t.Errorf("other programs' packets miss the tunnel: %s", route)
			}
			s.client.IP("route del default dev up0\nroute del ::/0 dev up0\nlink set up0 down")
			s.carries(up)
			s.check(up.Stop())
			s.noBareWireGuard(outside)
			without := func(text string) string {
				return strings.Join(slices.DeleteFunc(strings.Split(text, "\n"), func(line string) bool { return strings.Contains(line, "up0") }), "\n")
			}
			if after := s.client.network(); without(after) != without(before) || s.client.read(wg0) != config {
				t.Errorf("the config was written, or the network was\n%s\nand is now\n%s", before, after)
			}
		})
	}
}

func TestUpUndoesAFailure(t *testing.T) {
	t.Parallel()
	s := newSite(t).withRelay(netlab.Server4)
	before := s.client.network()
	start := func(flags string, edits ...[]string) *netlab.Process {
		s.client.writeWireGuard(directly, slices.Concat(edits...)...)
		return s.client.start("wgmux up wg0 " + flags)
	}
	for _, routes := range [][]string{nil, halves} {
		up := start("--kill-switch", routes, with("PostUp = true", "PostUp = false hush"))
		s.fails(up, "(PostUp hook 2)")
		if strings.Contains(up.Log(), "hush") {
			t.Error("the hook's text was shown")
		}
		s.restored(before)
	}

	up := start("", with("PostUp = touch /run/waiting; sleep 60"))
	up.WaitFor("the hook", func() bool { return s.client.sh("find /run -name waiting") != "" })
	s.check(up.Stop())
	s.restored(before)

	up = start("", with("PreDown = false"))
	waitForLog(up, "wg0 is up")
	s.check(syscall.Kill(up.PID(), syscall.SIGHUP))
	s.fails(up, "SIGHUP")
	s.restored(before)

	s.client.write("/bin/resolvconf", resolvconf)
	up = start("", with("DNS = "+netlab.ServerInside4))
	waitForLog(up, "wg0 is up")
	if !strings.Contains(s.client.read("/etc/resolv.conf"), netlab.ServerInside4) {
		t.Error("DNS is not set")
	}
	s.client.IP("link del wg0")
	s.fails(up, "wg0 is gone")
	if s.client.read("/etc/resolv.conf") != "" {
		t.Error("DNS is still set")
	}
	s.restored(before)

	// As a reload from the user's file does, just before the end.
	up = start("")
	waitForLog(up, "wg0 is up")
	s.client.sh("wg set wg0 fwmark 0 listen-port 4000 peer " + s.server.PublicKey + " remove")
	s.check(up.Stop())
	s.restored(before)

	// An interface of the user's own is left alone.
	s.client.sh("wg-quick up wg0")
	before = s.client.network()
	s.fails(start("--kill-switch"), "exists already")
	s.restored(before)
}

func TestUpAfterACrash(t *testing.T) {
	t.Parallel()
	s := newSite(t).withRelay(netlab.Server4)
	s.client.writeWireGuard(directly, halves...)
	s.client.write("/etc/wgmux/wg0.conf", "[Up]\nKillSwitch = true\n")
	before := s.client.network()
	outside := s.Record()
	for range 2 {
		up := s.client.start("wgmux up wg0")
		s.carries(up)
		s.fails(s.client.start("wgmux up wg0"), "is running wg0")
		up.Kill()
	}
	// A start that fails does not open a kill switch that was closed.
	s.client.writeWireGuard(directly, with("PreUp = false")...)
	s.fails(s.client.start("wgmux up wg0"), "stays closed")
	if !strings.Contains(s.tables(), "wgmux-wg0") {
		t.Error("the kill switch is gone")
	}

	s.client.writeWireGuard(directly)
	up := s.client.start("wgmux up wg0")
	s.carries(up)
	up.Kill()
	s.client.sh("wgmux down")
	s.restored(before)
	s.forwarding()
	s.client.sh("wgmux doctor wg0") // by the stored link

	up = s.client.start("wgmux up wg0")
	waitForLog(up, "wg0 is up")
	s.client.sh("wgmux down wg0")
	s.check(up.Wait())
	s.restored(before)
	s.noBareWireGuard(outside)
}

// These settings may ask for a kill switch, so they are never passed over.
func TestUpFindsItsSettings(t *testing.T) {
	t.Parallel()
	m := newMachine(t, netlab.New(t, netlab.Options{}).Client)
	m.writeWireGuard(directly)
	refuses := func(command, want string) {
		t.Helper()
		if _, err := m.Try(m.argv(command + " </dev/null")...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", command, err, want)
		}
	}
	m.write("/etc/wgmux/wg0.conf", "[Up]\nKillSwitch = perhaps\n")
	refuses("wgmux up wg0", "wg0.conf:2: KillSwitch")
	refuses("wgmux up --wireguard wg0", "wg0.conf:2: KillSwitch")
	// The systemd unit's root cannot read another user's files.
	m.sh("chown 1234 /etc/wgmux/wg0.conf")
	refuses("setpriv --bounding-set=-dac_override,-dac_read_search wgmux up wg0", "wg0.conf: permission denied")
	m.sh("ln -sf /unmounted/wg0.conf /etc/wgmux/wg0.conf")
	refuses("wgmux up wg0", "wg0.conf: no such file")
}

func TestUpViaHoldsWireGuardToTheSidecar(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	waitForLog(s.server.start("wgmux relay --wireguard wg0 --listen lwo2://:4000"), "msg=listening")
	other := "[Peer]\nPublicKey = " + s.Middle.PublicKey + "\n[Peer]"
	s.client.writeWireGuard(directly, "[Peer]", other, halves[0], halves[1], "[Interface]", "\ufeff[ Interface ]\r")
	before := s.client.network()
	outside := s.Record()
	up := s.client.start("wgmux up --via lwo2://" + netlab.Server4 + ":4000 --peer " + s.server.PublicKey + " wg0")
	s.carries(up)

	// Stopped, so that WireGuard does try to send past it.
	s.check(syscall.Kill(up.PID(), syscall.SIGSTOP))
	s.client.sh("wg set wg0 peer " + s.server.PublicKey + " endpoint " + directly.Endpoint)
	if _, ok := s.client.FirstPing(netlab.ServerInside4, patience/200); ok {
		t.Error("the tunnel works without its sidecar")
	}
	s.check(syscall.Kill(up.PID(), syscall.SIGCONT))
	s.carries(up)
	s.check(up.Stop())
	s.noBareWireGuard(outside)
	s.restored(before)
}

func TestInitBehindAWebServer(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	var taken net.Listener
	var err error
	s.server.Do(func() { taken, err = net.Listen("tcp", ":443") })
	s.check(err)
	initialise := s.server.start("wgmux init --host " + netlab.Server4 + " wg0")
	s.check(initialise.Wait())
	taken.Close()
	_, advice, _ := strings.Cut(initialise.Log(), "443 is taken")
	from := strings.Index(advice, "location")
	to := strings.Index(advice, "}")
	if from < 0 || to < from {
		t.Fatal("no lines for nginx")
	}
	cert := testcert.For(t, nil, net.ParseIP(netlab.Server4))
	s.server.write("/etc/nginx.conf", "user root; daemon off; master_process off; pid /run/nginx.pid; events {}\nhttp { access_log off; server { listen 443 ssl;\n"+
		"ssl_certificate "+cert.CertFile+"; ssl_certificate_key "+cert.KeyFile+";\n"+advice[from:to]+"}}}")
	s.server.write("/etc/passwd", "root:x:0:0::/:\n")
	s.server.write("/etc/group", "root:x:0:\n")
	s.server.write("/var/lib/nginx/.keep", "")
	s.server.Serve(443, s.server.argv(testenv.Program(t, "nginx")+" -e stderr -c /etc/nginx.conf")...)
	waitForLog(s.server.start("wgmux relay --config /etc/wgmux/wg0.conf"), "msg=listening")

	s.Censor(netlab.OnlyTCP443)
	s.client.writeWireGuard(directly)
	s.client.write("/etc/link.txt", s.server.sh("wgmux link wg0"))
	s.client.write("/etc/ssl/certs/ca-certificates.crt", s.server.sh("cat "+cert.CertFile)) // as if a public CA had signed it
	up := s.client.start("env -u SSL_CERT_FILE wgmux up --link-file /etc/link.txt wg0")
	s.carries(up)
	waitForLog(up, "Connected over site")
}
