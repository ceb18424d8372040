package e2e

import (
	"encoding/json"
	"fmt"
	"net"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/wgmux/wgmux/internal/testkit/netlab"
	"github.com/wgmux/wgmux/internal/testkit/testenv"
)

// newBareSite has no WireGuard at either end.
func newBareSite(t *testing.T) *site {
	t.Helper()
	lab := netlab.New(t, netlab.Options{})
	return &site{&rig{Lab: lab, t: t}, newMachine(t, lab.Client), newMachine(t, lab.Server)}
}

// create sets a bare site's server up, and starts it.
func (s *site) create(flags string) *site {
	s.t.Helper()
	s.createRelay(flags)
	return s
}

func (s *site) createRelay(flags string) *netlab.Process {
	s.t.Helper()
	s.server.sh("wgmux init --create --host " + netlab.Server4 + " wg0 " + flags)
	s.server.sh("wg-quick up wg0")
	relay := s.server.start("wgmux relay --config /etc/wgmux/wg0.conf")
	waitForLog(relay, "msg=listening")
	return relay
}

// inside returns the server's addresses in the tunnel that init has made.
func (s *site) inside() (addresses []string) {
	for _, match := range regexp.MustCompile(`Address = (.*)/`).FindAllStringSubmatch(s.server.read(wg0), -1) {
		addresses = append(addresses, match[1])
	}
	if len(addresses) != 2 {
		s.t.Fatalf("the server has the addresses %v", addresses)
	}
	return addresses
}

func (s *site) reachesInside() {
	s.t.Helper()
	for _, address := range s.inside() {
		s.reaches(address)
	}
}

type person struct {
	Name, Path string
	PublicKey  string `json:"public_key"`
	Addresses  []string
	Handshake  time.Time `json:"last_handshake"`
	Received   int       `json:"received_bytes"`
}

func (s *site) people() (all []person) {
	s.t.Helper()
	s.check(json.Unmarshal([]byte(s.server.sh("wgmux peer list --json wg0")), &all))
	return all
}

// scan invites a phone, and returns what a scanner reads from the picture.
func (s *site) scan(name string) string {
	s.t.Helper()
	zbarimg := testenv.Program(s.t, "zbarimg")
	printed := s.server.sh("wgmux peer add " + name + " --amnezia --png /etc/" + name + ".png wg0")
	scanned := s.server.Run(zbarimg, "--quiet", "--raw", "--nodbus", "-Sdisable", "-Sqrcode.enable", s.server.root+"/etc/"+name+".png")
	if scanned != printed+"\n" {
		s.t.Fatalf("printed\n%s\nbut scanned\n%s", printed, scanned)
	}
	return scanned
}

func TestAPhoneScansItsWayIn(t *testing.T) {
	t.Parallel()
	for _, version := range []string{"1.0", "2.0"} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			s := newBareSite(t).create("--amnezia=" + version)
			s.Censor(netlab.WireGuardSignature, netlab.HandshakeSizes)
			s.scan("first") // so that the relay has to find the right key
			config := s.scan("phone")
			s.Client.AmneziaWG(config)
			s.reachesInside()
			s.passesNAT()

			all := s.people()
			if p := all[1]; p.Name != "phone" || !strings.HasPrefix(p.Path, "awg://") || p.Received == 0 || time.Since(p.Handshake) > time.Hour {
				t.Errorf("the list has %+v", p)
			}
			if p := all[0]; p.Path != "" || !p.Handshake.IsZero() {
				t.Errorf("the list has %+v", p)
			}
			private := regexp.MustCompile(`PrivateKey = (.*)`).FindStringSubmatch(config)[1]
			if kept, err := s.server.Try("grep", "-rlF", private, s.server.root+"/etc", s.server.root+"/run", s.server.root+"/var"); err == nil {
				t.Errorf("the private key is in %s", kept)
			}
			if open := s.server.sh("find /etc/wgmux /etc/wireguard /etc/phone.png -perm /077"); open != "" {
				t.Errorf("other users have access to %s", open)
			}

			s.server.sh("wgmux peer remove phone wg0")
			if took, ok := s.client.FirstPing(s.inside()[0], time.Second); ok {
				t.Errorf("a reply came %v after the removal", took)
			}
			s.server.sh("wg-quick down wg0")
			if rules := s.server.Run("nft", "list", "ruleset"); rules != "" {
				t.Errorf("the server still has %s", rules)
			}
		})
	}
}

// passesNAT wants the middle host, the server's internet, to see the client as the server.
func (s *site) passesNAT() {
	s.t.Helper()
	for beyond, want := range map[string]string{"198.51.100.1": netlab.Server4, "2001:db8:5::1": netlab.Server6} {
		s.Client.IP("route add %s dev %s", beyond, s.Client.Tunnel)
		var listener net.Listener
		var client net.Conn
		var err error
		s.Middle.Do(func() { listener, err = net.Listen("tcp", net.JoinHostPort(beyond, "0")) })
		s.check(err)
		s.Client.Do(func() { client, err = net.DialTimeout("tcp", listener.Addr().String(), patience) })
		s.check(err)
		server := testenv.Must(listener.Accept())
		if got := server.RemoteAddr().(*net.TCPAddr).IP.String(); got != want {
			s.t.Errorf("%s sees the client as %s", beyond, got)
		}
		server.Close()
		client.Close()
		listener.Close()
	}
}

func TestTwentyAtOnce(t *testing.T) {
	t.Parallel()
	s := newBareSite(t).create("")
	before := s.server.read(wg0)
	var adding []*netlab.Process
	for i := range 20 {
		adding = append(adding, s.server.start(fmt.Sprintf("wgmux peer add p%d wg0", i)))
	}
	for _, p := range adding {
		s.check(p.Wait())
	}
	live := s.server.sh("wg show wg0 allowed-ips")
	distinct := map[string]bool{}
	for _, p := range s.people() {
		if p.Name == "" || !strings.Contains(live, p.PublicKey+"\t"+strings.Join(p.Addresses, " ")+"\n") {
			t.Errorf("%+v is not in the file and the interface:\n%s", p, live)
		}
		for _, address := range p.Addresses {
			distinct[address] = true
		}
	}
	if len(distinct) != 2*20 || !strings.HasPrefix(s.server.read(wg0), before) {
		t.Errorf("%d addresses in\n%s", len(distinct), s.server.read(wg0))
	}
	// wg-quick takes the file, whatever a name holds.
	s.server.sh(`wgmux peer add "$(printf 'x\n[Interface]\nPreUp = touch /etc/ran')" wg0`)
	s.server.sh("wg-quick down wg0")
	s.server.sh("wg-quick up wg0")
	if peers := strings.Fields(s.server.sh("wg show wg0 peers")); len(peers) != 21 || s.server.sh("find /etc -name ran") != "" {
		t.Errorf("after a restart, there are %d peers, or a name has run", len(peers))
	}
}

// fullDisk runs $1 while /etc/wireguard is on a full disk, and fails if that changes.
const fullDisk = `mkdir -p /etc/small && mount --no-mtab -t tmpfs -o size=16k none /etc/small || exit
cp /etc/wireguard/wg0.conf /etc/small/ && mount --no-mtab --bind /etc/small /etc/wireguard || exit
cat /dev/zero > /etc/small/filler 2> /dev/null
before=$(cksum /etc/small/wg0.conf; ls -A /etc/small)
$1 2>&1
[ "$before" = "$(cksum /etc/small/wg0.conf; ls -A /etc/small)" ]`

func TestAFullDiskLosesNothing(t *testing.T) {
	t.Parallel()
	s := newBareSite(t).create("")
	s.server.write("/bin/full", fullDisk)
	s.server.sh("wgmux peer add old wg0 > /etc/old.invite")
	if open := s.server.sh("find /etc/old.invite -perm /077"); open != "" {
		t.Error("other users can read the invite")
	}
	before := s.server.read(wg0) + s.server.sh("wg show wg0 peers")
	if said := s.server.sh("sh " + s.server.root + "/bin/full 'wgmux peer add new wg0'"); !strings.Contains(said, "stays as it was") || strings.Contains(said, "wgmux://") {
		t.Errorf("with no room for the config: %s", said)
	}
	s.fails(s.server.start("wgmux peer add new wg0 > /dev/full"), `"new" was not added`)
	if after := s.server.read(wg0) + s.server.sh("wg show wg0 peers"); after != before {
		t.Errorf("it was\n%s\nand is now\n%s", before, after)
	}
	said := s.server.sh("sh " + s.server.root + "/bin/full 'wgmux peer remove old wg0'")
	if !strings.Contains(said, "only until WireGuard restarts") || s.server.sh("wg show wg0 peers") != "" {
		t.Errorf("a removal must still take effect: %s", said)
	}
}
