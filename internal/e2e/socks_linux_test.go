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
	"testing"
	"time"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/wgmux/wgmux/internal/testkit/netlab"
	"github.com/wgmux/wgmux/internal/testkit/testenv"
)

const (
	socksPort = "127.0.0.1:1080"
	// The middle host is also the server's internet.
	beyond4 = "198.51.100.1"
	beyond6 = "2001:db8:5::1"
	// asNobody runs a program with no privilege and no environment.
	asNobody = "setpriv --reuid=65534 --regid=65534 --clear-groups env -i "
)

// newSocksSite has a relay, and a client whose user nobody owns /run/own, with wgmux in it.
func newSocksSite(t *testing.T, flags string) *site {
	t.Helper()
	testenv.Program(t, "curl")
	testenv.Program(t, "setpriv")
	s := newBareSite(t).create(flags)
	s.serveDNSAt(s.Middle, beyond4+":53", beyond4, beyond6)
	s.client.write("/run/own/.keep", "")
	s.check(os.Link(s.client.root+"/bin/wgmux", s.client.root+"/run/own/wgmux"))
	s.check(os.Chmod(s.client.root+"/run", 0o755))
	s.check(os.Chown(s.client.root+"/run/own", 65534, 65534))
	return s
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
	const control = " --control /run/own/control"
	socks := s.client.start(asNobody + "/run/own/wgmux socks --link-file /run/own/invite" + control)
	waitForLog(socks, "Connected over")

	for _, scheme := range []string{"socks5h", "http"} {
		for _, host := range []string{"site.test", "[" + beyond6 + "]"} {
			if got := s.Client.Run(curlThrough(scheme, "http://"+host)...); got != "inside" {
				t.Errorf("%s by %s: got %q", host, scheme, got)
			}
		}
	}
	s.askByAssociate()
	if said := s.client.sh(asNobody + "/run/own/wgmux status" + control); !strings.Contains(said, "connected") {
		t.Errorf("status says\n%s", said)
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
	s.giveNobody("awg.conf", s.server.sh("wgmux peer add bob --amnezia --dns "+beyond4+" wg0"))
	s.giveNobody("link", s.server.sh("wgmux link wg0"))
	const wgmux = asNobody + "HOME=/run/own HTTPS_PROXY=http://" + socksPort + " /run/own/wgmux "
	examine := func(when string) {
		said := s.client.sh(wgmux + "doctor --json")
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
}
