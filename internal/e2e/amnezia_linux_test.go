package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/wgmux/wgmux/internal/testkit/netlab"
	"github.com/wgmux/wgmux/internal/testkit/testenv"
)

const (
	amnezia1 = "Jc = 4\nJmin = 40\nJmax = 90\nS1 = 37\nS2 = 118\nH1 = 211000417\nH2 = 733000052\nH3 = 1290000686\nH4 = 1847302911\n"
	amnezia2 = "Jc = 4\nJmin = 40\nJmax = 90\nS1 = 37\nS2 = 118\nS3 = 21\nS4 = 30\n" +
		"H1 = 100-900\nH2 = 1000-1900\nH3 = 2000-2900\nH4 = 1500000000-2100000000\nI1 = <b 0xc700><r 8><t>\n"
)

func TestAProvidersConfigAsItComes(t *testing.T) {
	t.Parallel()
	for version, c := range map[string]struct {
		settings string
		mtu      int
	}{"1.0": {amnezia1, 1420}, "2.0": {amnezia2, 1408}} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			s := newBareSite(t)
			s.Censor(netlab.WireGuardSignature, netlab.HandshakeSizes)
			s.Server.AmneziaWG(fmt.Sprintf("PrivateKey = %s\nListenPort = 4000\nAddress = %s/24, %s/64\n%sPublicKey = %s\nAllowedIPs = 10.99.0.0/24, fd99::/64\n",
				s.Server.PrivateKey, netlab.ServerInside4, netlab.ServerInside6, c.settings, s.Client.PublicKey))
			provider := netlab.TunnelOptions{Endpoint: netlab.Server4 + ":4000", Full: true}
			s.client.writeWireGuard(provider, with(c.settings, "I2 =", "I3 = c700", "ContentPaddingAddition = 1-40", "RejectAfterTime = 100-200")...)
			s.forwarding()
			before := s.client.network()
			s.client.sh("wgmux doctor wg0") // which fails unless a candidate works
			outside := s.Record()

			up := s.client.start("wgmux up --kill-switch wg0")
			s.carries(up)
			s.check(s.echo().Exchange(256 << 10))
			for _, want := range []string{
				fmt.Sprint("an MTU of ", c.mtu), "ignoring ContentPaddingAddition, RejectAfterTime", "RejectAfterTime does not fit", "Connected over awg://",
				"I3 has no tag",
			} {
				if !strings.Contains(up.Log(), want) {
					t.Errorf("the output lacks %q", want)
				}
			}
			s.check(up.Stop())
			s.restored(before)
			s.noBareWireGuard(outside)
		})
	}
}

// The real 3.1 is not at hand. So the scanned config runs on the codec, which its vectors check.
func TestAScannedConfigOfVersion3(t *testing.T) {
	t.Parallel()
	s := newBareSite(t).create("--amnezia=3.1")
	s.Censor(netlab.WireGuardSignature, netlab.HandshakeSizes)
	config := s.scan("phone")
	s.client.write(wg0, config)
	s.client.write("/bin/resolvconf", "#!/bin/sh\n[ $1 != -a ] || cat > /dev/null\n")
	up := s.client.start("wgmux up wg0")
	waitForLog(up, "Connected over awg://")
	s.reachesInside()
	key := regexp.MustCompile(`HeaderProtectionKey = (.*)`).FindStringSubmatch(config)[1]
	if shown := up.Log() + s.client.sh("wgmux status --json") + s.server.sh("wgmux status --json") + s.server.sh("wgmux peer list wg0"); strings.Contains(shown, key[:20]) {
		t.Errorf("the header key is in\n%s", shown)
	}
}

func TestAnInviteIsEnough(t *testing.T) {
	t.Parallel()
	s := newBareSite(t).create("--amnezia")
	s.passOnly("awg")
	invite := s.server.sh("wgmux peer add laptop --dns " + s.inside()[0] + " wg0")
	s.client.write("/etc/laptop.invite", invite)
	s.client.write("/bin/resolvconf", "#!/bin/sh\n[ $1 != -a ] || cat > /etc/asked\n")

	up := s.client.start("wgmux up --link-file /etc/laptop.invite home")
	waitForLog(up, "Connected over awg")
	s.reachesInside()
	s.acknowledgedOver("awg", "wgmux")
	if asked := s.client.read("/etc/asked"); asked != "nameserver "+s.inside()[0]+"\n" {
		t.Errorf("resolvconf got %q", asked)
	}
	s.server.sh("wgmux peer remove laptop wg0")
	if took, ok := s.client.FirstPing(s.inside()[0], time.Second); ok {
		t.Errorf("a reply came %v after the removal", took)
	}
	s.check(up.Stop())
}

func TestDoctorTakesTheKeyFromAnInvite(t *testing.T) {
	t.Parallel()
	s := newBareSite(t)
	s.serveDNSAt(s.Server, ":53")
	s.create("--amnezia")
	s.server.sh("sed -i /^Via.=.[^a]/d /etc/wgmux/wg0.conf") // each candidate takes seconds
	s.client.write("/etc/wgmux/home.link", s.server.sh("wgmux peer add laptop --dns "+s.inside()[0]+" wg0"))
	s.client.write("/bin/resolvconf", resolvconf)
	s.client.sh("wgmux doctor home")
	waitForLog(s.client.start("wgmux up home"), "Connected over awg")
	s.client.sh("wgmux doctor home")
}

// An exported invite works on a machine that has a config of another tunnel, and no IPv6.
func TestExport(t *testing.T) {
	t.Parallel()
	s := newSite(t).withRelay(netlab.Server4)
	s.client.writeWireGuard(directly, with("PostUp = touch /etc/ran")...)
	s.server.write("/etc/laptop.conf", s.client.read(wg0))
	s.client.write("/etc/wgmux/wg0.link", s.server.sh("wgmux export /etc/laptop.conf"))
	s.client.write(wg0, "[Interface]\nPrivateKey = "+s.Server.PrivateKey+"\n")
	s.client.write("/etc/other/wg0.conf", s.client.read(wg0))
	s.fails(s.client.start("wgmux up /etc/other/wg0.conf"), "has another key than /etc/other/wg0.conf")
	s.client.Sysctl("net/ipv6/conf/default/disable_ipv6", "1")
	up := s.client.start("wgmux up wg0")
	waitForLog(up, "wg0 is up")
	s.reaches(netlab.ServerInside4)
	if !strings.Contains(up.Log(), "Using the invite's config") || s.client.sh("find /etc -name ran") != "" {
		t.Error("it did not say which config it uses, or a hook has run")
	}
}

func TestRelease1TakesALinkWithAmnezia(t *testing.T) {
	t.Parallel()
	testenv.Root(t)
	old := netlab.WgmuxAt(t, release1)
	s := newSite(t)
	s.client.writeWireGuard(directly)
	s.client.write("/etc/wgmux/wg0.link", s.server.sh("wgmux init --amnezia=3.1 --host "+netlab.Server4+" wg0"))
	waitForLog(s.server.start("wgmux relay --config /etc/wgmux/wg0.conf"), "msg=listening")
	s.carries(s.client.start(old + " up wg0"))
	s.client.write("/etc/invite", s.server.sh("wgmux peer add a wg0"))
	s.fails(s.client.start(old+" up --link-file /etc/invite wg0"), "update it")
}
