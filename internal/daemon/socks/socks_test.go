package socks

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
	"golang.org/x/net/dns/dnsmessage"

	"github.com/wgmux/wgmux/internal/testkit/testenv"
	"github.com/wgmux/wgmux/internal/wg/wgstack"
)

const (
	connected    = "\x05\x00\x05\x00\x00\x01\x00\x00\x00\x00\x00\x00"
	established  = "HTTP/1.1 200 Connection established\r\n\r\n"
	connectSOCKS = "\x05\x01\x00\x05\x01\x00"
)

func connectHTTP(to Target) string {
	return fmt.Sprintf("CONNECT %v HTTP/1.1\r\nHost: %[1]v\r\n\r\n", to)
}

// The client sends all and half-closes before it has any reply.
func TestEveryWayInCarriesAHalfClosedConnection(t *testing.T) {
	t.Parallel()
	r := newRig(t, withDNS)
	site := Target{"Echo.test", 7}
	r.Forwards = []Forward{{freeAddress(), site}}
	r.start()
	for _, way := range []struct {
		at             netip.AddrPort
		request, reply string
	}{
		{r.Listen, connectSOCKS + "\x01\x0a\x63\x00\x01\x00\x07", connected},
		{r.Listen, connectSOCKS + named(site), connected},
		{r.Listen, connectSOCKS + named(Target{"long.test.", 7}), connected},
		{r.Listen, connectHTTP(site), established},
		{r.Forwards[0].Local, "", ""},
	} {
		data := strings.Repeat("0123456789", 2000)
		c := r.dial(way.at, way.request+data)
		testenv.Check(t, c.CloseWrite())
		if got, err := io.ReadAll(c); err != nil || string(got) != way.reply+data {
			t.Errorf("%q: got %d bytes and %v", way.request, len(got), err)
		}
	}
	before := r.queries.Load()
	if _, code, _ := r.ask(commandConnect, site); code != replyOK || r.queries.Load() != before {
		t.Errorf("a known name gave the code %d, or was asked for again", code)
	}
}

func TestASiteMayHalfCloseFirst(t *testing.T) {
	t.Parallel()
	r := newRig(t, "").start()
	l := r.listen(9)
	c, _, _ := r.ask(commandConnect, Target{inside, 9})
	site := testenv.Must(l.Accept())
	defer site.Close()
	testenv.Check(t, site.(interface{ CloseWrite() error }).CloseWrite())
	testenv.Must(io.ReadAll(c))
	testenv.Must(io.WriteString(c, "late"))
	r.expect(site, "late")

	testenv.Check(t, c.SetLinger(0))
	c.Close()
	if _, err := io.ReadAll(site); err == nil {
		t.Error("a reset has arrived as an orderly end")
	}
}

func TestRefusalsSayWhy(t *testing.T) {
	t.Parallel()
	r := newRig(t, withDNS).start()
	for to, want := range map[Target]byte{
		{inside, 8}: replyRefused, {"private.example", 7}: replyNoHost, {"a..test", 7}: replyNoHost, {"localhost", r.Listen.Port()}: replyNoHost,
		{"127.0.0.1", r.Listen.Port()}: replyNoNetwork, {"fd99::1", 7}: replyNoNetwork,
	} {
		if _, code, _ := r.ask(commandConnect, to); code != want {
			t.Errorf("%v: got the code %d, want %d", to, code, want)
		}
	}
	for request, want := range map[string]string{
		"\x05\x01\x00\x05\x02\x00" + named(echo): "\x05\x00\x05\x07",
		connectSOCKS + "\x09":                    "\x05\x00\x05\x08",
		"\x05\x01\x01":                           "\x05\xff",
		"\x04\x01\x00\x07\x0a\x63\x00\x01\x00":   "\x00\x5b",
		connectHTTP(Target{inside, 8}):           "HTTP/1.1 502",
		"GET / HTTP/1.1\r\nHost: a.test\r\n\r\n": "HTTP/1.1 400",
		"GET http://a.test/ HTTP/1.1\r\nA: " + strings.Repeat("a", maxHeader+8192): "HTTP/1.1 431",
	} {
		r.expect(r.dial(r.Listen, request), want)
	}
	if r.output.Count("private.example") > 0 {
		t.Errorf("the log has a name:\n%s", &r.output)
	}
}

func TestNamesAreRefusedWithoutDNS(t *testing.T) {
	t.Parallel()
	for line, warning := range map[string]string{"": "has no DNS line", "DNS = 127.0.0.1": "does not lead to the config's DNS"} {
		r := newRig(t, line).start()
		if _, code, _ := r.ask(commandConnect, Target{"echo.test", 7}); code != replyForbidden || r.output.Count(warning) != 1 {
			t.Errorf("%q: got the code %d, and\n%s", line, code, &r.output)
		}
	}
}

func TestConnectionsFailWhileTheTunnelIsDown(t *testing.T) {
	t.Parallel()
	r := newRig(t, withDNS)
	r.limits.dial = 100 * time.Millisecond
	r.server.RemoveAllPeers()
	r.start()
	r.expect(r.dial(r.Listen, connectSOCKS+named(echo)), "\x05\x00\x05\x04")
	r.expect(r.dial(r.Listen, connectHTTP(Target{"echo.test", 7})), "HTTP/1.1 504")
}

func TestPlainRequestsNeedThePasswordAndDoNotPassItOn(t *testing.T) {
	t.Parallel()
	r := newRig(t, withDNS)
	r.AuthFile = r.write("ann:HUSH:word\r\n")
	r.start()
	site := r.listen(80)
	go func() {
		_ = http.Serve(site, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			body, _ := io.ReadAll(req.Body)
			fmt.Fprint(w, req.Host, req.RequestURI, string(body), req.Header["Proxy-Authorization"], req.Header["X-Forwarded-For"])
		}))
	}()
	for _, scheme := range []string{"http", "socks5h"} {
		for login, admitted := range map[string]bool{"ann:HUSH%3Aword@": true, "ann:HUSH@": false, "": false} {
			web := http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(testenv.Must(url.Parse(scheme + "://" + login + r.Listen.String())))}}
			for _, host := range []string{"a.test", "b.test"} {
				var got []byte
				if response, err := web.Post("http://"+host+"/a%2Fb?x;y", "", strings.NewReader("body")); err == nil {
					got, _ = io.ReadAll(response.Body)
					response.Body.Close()
				}
				if (string(got) == host+"/a%2Fb?x;ybody[] []") != admitted {
					t.Errorf("%s://%s: got %q", scheme, login, got)
				}
			}
			web.CloseIdleConnections()
		}
	}
	r.expect(r.dial(r.Listen, connectHTTP(echo)), "HTTP/1.1 407")
	c := r.dial(r.Listen, "GET http://a.test/ HTTP/1.0\r\nProxy-Authorization: Basic YW5uOkhVU0g6d29yZA==\r\n\r\n")
	testenv.Check(t, c.CloseWrite())
	r.expect(c, "HTTP/1.0 200")
	if r.output.Count("HUSH") > 0 || r.output.Count("wrong user or password") != 1 {
		t.Errorf("the log is\n%s", &r.output)
	}
}

func TestAPlainResponseThatIsCutShortEndsInAReset(t *testing.T) {
	t.Parallel()
	r := newRig(t, withDNS).start()
	l := r.listen(80)
	c := r.dial(r.Listen, "GET http://a.test/ HTTP/1.0\r\nX-Forwarded-For: mine\r\n\r\n")
	site := testenv.Must(l.Accept())
	if got := testenv.Must(http.ReadRequest(bufio.NewReader(site))).Header; len(got) != 1 || got.Get("X-Forwarded-For") != "mine" {
		t.Errorf("the site got the header %v", got)
	}
	testenv.Must(io.WriteString(site, "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\n"))
	r.expect(c, "HTTP/1.0 200")
	site.Close()
	if got, err := io.ReadAll(c); err == nil {
		t.Errorf("it ends in good order, after %q", got)
	}
}

func TestUDPAssociate(t *testing.T) {
	t.Parallel()
	r := newRig(t, withDNS).start()
	control, _, bound := r.ask(commandAssociate, Target{"0.0.0.0", 0})
	udp := testenv.Must(net.Dial("udp", bound.String()))
	defer udp.Close()
	stranger := testenv.Must(net.Dial("udp", bound.String()))
	defer stranger.Close()
	testenv.Check(t, udp.SetDeadline(time.Now().Add(patience)))
	query := func(id uint16) string {
		question := dnsmessage.Question{Name: dnsmessage.MustNewName("a.test."), Type: dnsmessage.TypeA, Class: dnsmessage.ClassINET}
		m := dnsmessage.Message{Header: dnsmessage.Header{ID: id}, Questions: []dnsmessage.Question{question}}
		return string(testenv.Must(m.Pack()))
	}
	for _, host := range []string{inside, "dns.test"} {
		to := named(Target{host, 53})
		testenv.Must(io.WriteString(udp, "\x00\x00\x00"+to+query(1)))
		r.expect(bufio.NewReader(udp), "\x00\x00\x00\x01\x0a\x63\x00\x01\x00\x35\x00\x01\x80")
		// The answer to one of these would come next.
		testenv.Must(io.WriteString(stranger, "\x00\x00\x00"+to+query(2)))
		testenv.Must(io.WriteString(udp, "\x00\x00\x01"+to+query(3)))
	}
	control.Close()
	r.await("the port to close", func() bool {
		again, err := net.ListenPacket("udp", bound.String())
		return err == nil && again.Close() == nil
	})
}

func TestQuietConnectionsEnd(t *testing.T) {
	t.Parallel()
	for request, shorten := range map[string]func(*limits){
		"\x05":                     func(l *limits) { l.request = time.Second / 4 },
		"GET http://a":             func(l *limits) { l.request = time.Second / 4 },
		connectSOCKS + named(echo): func(l *limits) { l.idle = time.Second / 4 },
		connectHTTP(echo):          func(l *limits) { l.idle = time.Second / 4 },
	} {
		r := newRig(t, "")
		shorten(&r.limits)
		c := r.start().dial(r.Listen, request)
		testenv.Check(t, c.SetDeadline(time.Now().Add(patience/2)))
		if _, err := io.ReadAll(c); errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("%q is still open", request)
		}
	}
}

func TestConnectionsAreCounted(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	r.limits.connections = 1
	first, _, _ := r.start().ask(commandConnect, echo)
	if _, err := io.ReadAll(r.dial(r.Listen, "")); err != nil || r.output.Count("too many connections") != 1 {
		t.Errorf("the second got %v", err)
	}
	first.Close()
	r.await("a free place", func() bool {
		_, err := readBytes(r.dial(r.Listen, "\x05\x01\x00"), 2)
		return err == nil
	})
}

func TestAThousandConnectionsLeaveNothing(t *testing.T) {
	descriptors := func() int {
		open, _ := os.ReadDir("/dev/fd") // Windows has only the goroutines to show
		return len(open)
	}
	r := newRig(t, withDNS)
	site := r.listen(80)
	go func() { _ = http.Serve(site, http.NotFoundHandler()) }()
	stopped := goleak.IgnoreCurrent()
	r.start()
	ways := []struct{ request, reply string }{{connectSOCKS + named(Target{"echo.test", 7}), connected}, {connectHTTP(echo), established}}
	first, _, _ := r.ask(commandConnect, Target{"echo.test", 7})
	testenv.Check(t, wgstack.Echo{Conn: first}.Exchange(100))
	running := goleak.IgnoreCurrent()
	before := descriptors()
	var all []*net.TCPConn
	for i := range 1000 { // none waits for its reply, so that they all connect at once
		all = append(all, r.dial(r.Listen, ways[i%2].request))
	}
	for i, c := range all {
		r.expect(c, ways[i%2].reply)
	}
	for range 50 { // each keeps its connection to the site
		c := r.dial(r.Listen, "GET http://a.test/ HTTP/1.1\r\nHost: a.test\r\n\r\n")
		r.expect(c, "HTTP/1.1 404")
		c.Close()
	}
	for i, c := range all {
		testenv.Check(t, wgstack.Echo{Conn: c}.Exchange(100))
		if i%3 == 0 {
			testenv.Check(t, c.SetLinger(0))
		}
		c.Close()
	}
	r.await("descriptors and goroutines to go", func() bool { return descriptors() <= before && goleak.Find(running) == nil })
	t.Logf("%d descriptors before, and %d after", before, descriptors())
	r.stop()
	// The server has not heard of the first connection's end.
	server := goleak.IgnoreAnyFunction("github.com/wgmux/wgmux/internal/wg/wgstack.(*Host).serveEcho.func1.1")
	goleak.VerifyNone(t, stopped, server)
}
