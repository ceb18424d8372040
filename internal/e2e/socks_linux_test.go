package e2e

import (
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/wgmux/wgmux/internal/testkit/netlab"
	"github.com/wgmux/wgmux/internal/testkit/testenv"
	"github.com/wgmux/wgmux/internal/testkit/wasmtest"
)

const (
	socksPort = "127.0.0.1:1080"
	// The middle host is also the server's internet.
	beyond4 = "198.51.100.1"
	beyond6 = "2001:db8:5::1"
	// asNobody runs a program with no privilege and no environment, in a folder
	// that it cannot write to, and with the machine's own /tmp.
	asNobody = `sh -c 'cd / && mount --no-mtab --bind /run/tmp /tmp && exec setpriv --reuid=65534 --regid=65534 --clear-groups env -i "$@"' sh `
)

// A socksSite has a relay, and a client whose user nobody owns /run/own, with wgmux in it.
type socksSite struct {
	*site
	created *netlab.Process // the relay
}

func newSocksSite(t *testing.T, flags string) socksSite {
	t.Helper()
	testenv.Program(t, "curl")
	testenv.Program(t, "setpriv")
	s := newBareSite(t)
	relay := s.createRelay(flags)
	s.serveDNSAt(s.Middle, beyond4+":53", beyond4, beyond6)
	s.client.write("/run/own/.keep", "")
	s.check(os.Link(s.client.root+"/bin/wgmux", s.client.root+"/run/own/wgmux"))
	s.check(os.Chmod(s.client.root+"/run", 0o755))
	s.client.sh("mkdir -m 1777 /run/tmp")
	s.check(os.Chown(s.client.root+"/run/own", 65534, 65534))
	return socksSite{s, relay}
}

func (s *site) giveNobody(name, text string) {
	s.client.write("/run/own/"+name, text)
	s.check(os.Chown(s.client.root+"/run/own/"+name, 65534, 65534))
}

// serveWeb serves beyond the server, and only what has come through its NAT.
func (s *site) serveWeb(serve http.HandlerFunc) {
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if from, _, _ := net.SplitHostPort(r.RemoteAddr); from == netlab.Server4 || from == netlab.Server6 {
			serve(w, r)
		}
	})
	for _, address := range []string{beyond4, beyond6} {
		var listener net.Listener
		var err error
		s.Middle.Do(func() { listener, err = net.Listen("tcp", net.JoinHostPort(address, "80")) })
		s.check(err)
		s.t.Cleanup(func() { listener.Close() })
		go func() { _ = http.Serve(listener, handler) }()
	}
}

func curlThrough(scheme, url string) []string {
	return []string{"curl", "-q", "-sS", "--max-time", "60", "--noproxy", "", "--proxy", scheme + "://" + socksPort, url}
}

func TestSocksAsNobodyWhereOnlyTCP443Passes(t *testing.T) {
	t.Parallel()
	s := newSocksSite(t, "")
	s.giveNobody("invite", s.server.sh("wgmux peer add ann --dns "+beyond4+" wg0"))
	half := strings.Repeat(rand.Text(), 40_000)
	begun := make(chan struct{})
	cut := make(chan struct{})
	s.serveWeb(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/large" {
			fmt.Fprint(w, half)
			close(begun)
			<-cut
			fmt.Fprint(w, half)
			return
		}
		fmt.Fprint(w, "inside")
	})
	s.Censor(netlab.OnlyTCP443)
	outside := s.Record()
	s.client.sh("install -d -m 777 -o 1 /run/tmp/wgmux-65534-0") // another user's
	socks := s.client.start(asNobody + "/run/own/wgmux socks --link-file /run/own/invite")
	waitForLog(socks, "Connected over")

	for _, scheme := range []string{"socks5h", "http"} {
		for _, host := range []string{"site.test", "[" + beyond6 + "]"} {
			if got := s.Client.Run(curlThrough(scheme, "http://"+host)...); got != "inside" {
				t.Errorf("%s by %s: got %q", host, scheme, got)
			}
		}
	}
	s.askByAssociate()
	for _, environment := range []string{"", "HOME=/nonexistent"} {
		if said := s.client.sh(asNobody + environment + " /run/own/wgmux status"); !strings.Contains(said, "connected") {
			t.Errorf("status says\n%s", said)
		}
	}
	if open := s.client.sh("find /run/tmp -mindepth 1 -user 65534 '(' -perm /077 -o -path '*-0/*' ')'"); open != "" {
		t.Errorf("others can reach %s", open)
	}
	t.Logf("%.0f MiB at most so far\n%s", socks.PeakMiB(), socks.Log())

	download := s.Client.Spawn(curlThrough("socks5h", "http://site.test/large")...)
	select {
	case <-begun:
	case <-time.After(patience):
		t.Fatal("the download has not begun")
	}
	s.Censor(netlab.BlockPort(443))
	close(cut)
	if err := download.Wait(); err != nil || download.Log() != half+half {
		t.Errorf("the download has %d of %d bytes: %v", len(download.Log()), 2*len(half), err)
	}
	socks.WaitFor("news of the move", func() bool { return strings.Count(socks.Log(), "Connected over") > 1 })
	s.check(socks.Stop())
	s.none("not for the relay", keep(netlab.Leaks(outside.Take()), func(p netlab.Packet) bool {
		return p.To.Addr().String() != netlab.Server4
	}))
}

// askByAssociate sends a DNS query through the proxy.
func (s *site) askByAssociate() {
	s.t.Helper()
	dial := func(network, address string) (c net.Conn) {
		var err error
		s.Client.Do(func() { c, err = net.Dial(network, address) })
		s.check(err)
		s.t.Cleanup(func() { c.Close() })
		s.check(c.SetDeadline(time.Now().Add(patience)))
		return c
	}
	control := dial("tcp", socksPort)
	testenv.Must(control.Write([]byte{5, 1, 0, 5, 3, 0, 1, 0, 0, 0, 0, 0, 0}))
	reply := make([]byte, 512)
	testenv.Must(io.ReadFull(control, reply[:12]))
	udp := dial("udp", fmt.Sprint(net.IP(reply[6:10]), ":", int(reply[10])<<8|int(reply[11])))
	server := netip.MustParseAddr(beyond4).As4()
	header := slices.Concat([]byte{0, 0, 0, 1}, server[:], []byte{0, 53})
	m := dnsmessage.Message{Questions: []dnsmessage.Question{{Name: dnsmessage.MustNewName("a.test."), Type: dnsmessage.TypeA, Class: dnsmessage.ClassINET}}}
	testenv.Must(udp.Write(append(header, testenv.Must(m.Pack())...)))
	n := testenv.Must(udp.Read(reply))
	s.check(m.Unpack(reply[len(header):n]))
	if len(m.Answers) != 1 || m.Answers[0].Body.(*dnsmessage.AResource).A != server {
		s.t.Errorf("the answers are %v", m.Answers)
	}
}

func TestSocksKeepsItsInviteAndHasADoctor(t *testing.T) {
	t.Parallel()
	s := newSocksSite(t, "--amnezia")
	s.serveWeb(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "inside") })
	s.giveNobody("pasted", s.server.sh("wgmux peer add ann --dns "+beyond4+" wg0"))
	s.giveNobody("awg.conf", strings.Replace(s.server.sh("wgmux peer add bob --amnezia --dns "+beyond4+" wg0"), "[Peer]", "FwMark = 7\n[Peer]", 1))
	s.giveNobody("link", s.server.sh("wgmux link wg0"))
	const wgmux = asNobody + "HOME=/run/own HTTPS_PROXY=http://" + socksPort + " /run/own/wgmux "
	examine := func(when string, arguments ...string) {
		said := s.client.sh(wgmux + "doctor --json " + strings.Join(arguments, " "))
		if !strings.Contains(said, beyond4+` answers"`) {
			t.Errorf("%s, the doctor says\n%s", when, said)
		}
	}
	for _, arguments := range []string{"< /run/own/pasted", "", "/run/own/awg.conf", "--link-file /run/own/link /run/own/awg.conf"} {
		socks := s.client.start(wgmux + "socks " + arguments)
		waitForLog(socks, "Connected over")
		if got := s.Client.Run(curlThrough("socks5h", "http://site.test")...); got != "inside" || strings.Contains(socks.Log(), "trying the proxy") {
			t.Errorf("with %q: got %q", arguments, got)
		}
		if arguments == "" {
			examine("while it runs")
		}
		s.check(socks.Stop())
	}
	if s.client.read("/run/own/.local/state/wgmux/invite") != s.client.read("/run/own/pasted") || s.client.sh("find /run/own/.local -perm /077") != "" {
		t.Error("the invite is not stored, or others can read it")
	}
	examine("once it has stopped")
	examine("with a config that is its own link", "/run/own/awg.conf")
	examine("with a FwMark that it cannot set", "--link-file /run/own/link /run/own/awg.conf")
}

// fetches wants a page from beyond the server.
func (s *site) fetches(when string) {
	s.t.Helper()
	if got := s.Client.Run(curlThrough("socks5h", "http://site.test")...); got != "inside" {
		s.t.Errorf("%s: got %q", when, got)
	}
}

// newInvitedSite has an invite in /run/own/invite, and a page to fetch.
func newInvitedSite(t *testing.T) socksSite {
	t.Parallel()
	s := newSocksSite(t, "")
	s.giveNobody("invite", s.server.sh("wgmux peer add ann --dns "+beyond4+" wg0"))
	s.serveWeb(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprint(w, "inside", string(body))
	})
	return s
}

func TestSocksTakesNewAddressesAndOffers(t *testing.T) {
	const (
		config = "/etc/wgmux/wg0.conf"
		wgmux  = asNobody + "HOME=/run/own /run/own/wgmux "
	)
	s := newInvitedSite(t)
	s.server.write("/etc/flip.wasm", string(wasmtest.Flip()))
	s.server.sh("wgmux module keygen /etc/signer")
	s.server.sh("wgmux module sign --key /etc/signer.key --version 1 /etc/flip.wasm")
	s.giveNobody("signer.pub", s.server.read("/etc/signer.pub"))
	socks := s.client.start(wgmux + "socks --trust /run/own/signer.pub < /run/own/invite")
	waitForLog(socks, "Connected over")

	offer := "Trust = /etc/signer.pub\nListen = wasm://:4007?module=/etc/flip.wasm\nOffer = wasm://:4007?module=/etc/flip.wasm#flip\n"
	address := "Via = veil://[" + netlab.Server6 + "]:123#moved\n"
	s.server.write(config, strings.Replace(s.server.read(config), "[Link]", offer+"[Link]", 1)+address)
	s.check(syscall.Kill(s.created.PID(), syscall.SIGHUP))
	socks.WaitFor("both to be stored", func() bool {
		s.fetches("at first") // an idle client asks seldom
		return strings.Contains(socks.Log(), "the relay has a new address") && s.client.sh("find /run/own/.local -name '*.wasm'") != ""
	})
	s.Censor("udp dport 4007 accept\nudp sport 4007 accept\ndrop")
	s.fetches("over the module")
	waitForLog(socks, "Connected over flip")
	s.check(socks.Stop())

	s.Censor()
	if said := s.client.sh(wgmux + "doctor --json"); !strings.Contains(said, "moved") {
		t.Errorf("the doctor lacks the new address:\n%s", said)
	}
	s.Censor("meta nfproto ipv4 drop")
	socks = s.client.start(wgmux + "socks --trust /run/own/signer.pub")
	waitForLog(socks, "Connected over moved")
	s.fetches("after a restart")
}

// The upload begins before the path's MTU is known, so its packets stay too large.
func TestSocksOnANarrowPath(t *testing.T) {
	s := newInvitedSite(t)
	s.Line(0).Set(netlab.Traffic{}, netlab.Conditions{Delay: 5 * time.Millisecond, Kbit: 5000, MTU: 1380})
	body := strings.Repeat(rand.Text(), 10_000)
	s.client.write("/etc/body", body)
	socks := s.client.start(asNobody + "HOME=/nonexistent /run/own/wgmux socks < /run/own/invite")
	waitForLog(socks, "The proxy is at")
	for _, when := range []string{"at first", "with a smaller MTU"} {
		for _, host := range []string{beyond4, "[" + beyond6 + "]"} {
			post := append(curlThrough("socks5h", "http://"+host), "--data-binary", "@"+s.client.root+"/etc/body")
			if got := s.Client.Run(post...); got != "inside"+body {
				t.Errorf("%s, %s: got %d bytes", when, host, len(got))
			}
		}
		socks.WaitFor("a smaller MTU", func() bool {
			return strings.Contains(s.client.sh(asNobody+"/run/own/wgmux status --json"), `"mtu": 1312`)
		})
	}
}

func TestSocksBehindAnHTTPProxy(t *testing.T) {
	testenv.Program(t, "tinyproxy")
	s := newInvitedSite(t)
	s.Censor("drop")
	s.Middle.Serve(3128, "unshare", "--mount", "sh", "-c", "mount -t tmpfs tmpfs /run; "+tinyproxy)
	for _, command := range []string{"HTTPS_PROXY=%s /run/own/wgmux socks", "/run/own/wgmux socks --proxy %s"} {
		socks := s.client.start(asNobody + fmt.Sprintf(command, "http://me:hush@"+gateway+":3128") + " --link-file /run/own/invite")
		waitForLog(socks, "Connected over")
		s.fetches(command)
		s.check(socks.Stop())
	}
}
