package proxy

import (
	"context"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/wgmux/wgmux/internal/testkit/echotest"
	"github.com/wgmux/wgmux/internal/testkit/testenv"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/tcp"
)

// hangUp ends a scripted answer with the end of the stream.
const hangUp = "<hang up>"

// scripted plays a proxy that gives one connection a fixed answer. It returns
// its address, and what it has heard once that connection has ended.
func scripted(t *testing.T, answer string) (address string, heard <-chan string) {
	l := testenv.Must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { l.Close() })
	all := make(chan string, 1)
	go func() {
		conn, err := l.Accept()
		if err != nil {
			return
		}
		defer conn.Close()
		answer, ends := strings.CutSuffix(answer, hangUp)
		_, _ = io.WriteString(conn, answer) // the client may have had enough
		if ends {
			_ = conn.(*net.TCPConn).CloseWrite()
		}
		text, _ := io.ReadAll(conn)
		all <- string(text)
	}()
	return l.Addr().String(), all
}

func through(url string, c transport.Candidate) transport.Candidate {
	return testenv.Must(Parse(url)).Carry(c)
}

func socksReply(code byte) string { return string([]byte{5, code, 0, 1, 0, 0, 0, 0, 0, 0}) }

func TestRequestsAndAServerThatSpeaksFirst(t *testing.T) {
	const frame = "\x00\x05first"
	for _, c := range []struct{ url, target, answer, request string }{
		{
			"http://me:hush@", "relay.test:443", "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.0 200 OK\r\nContent-Length: 3\r\n\r\n",
			"CONNECT relay.test:443 HTTP/1.1\r\nHost: relay.test:443\r\nProxy-Authorization: Basic bWU6aHVzaA==\r\n\r\n",
		},
		{"http://", "[fe80::1%eth0]:443", "HTTP/1.1 204\n\n", "CONNECT [fe80::1]:443 HTTP/1.1\r\nHost: [fe80::1]:443\r\n\r\n"},
		{
			"socks5://me:hush@", "relay.test:443", "\x05\x02\x01\x00" + socksReply(0),
			"\x05\x02\x00\x02" + "\x01\x02me\x04hush" + "\x05\x01\x00\x03\x0arelay.test\x01\xbb",
		},
		{"socks5://", "192.0.2.1:443", "\x05\x00" + socksReply(0), "\x05\x01\x00" + "\x05\x01\x00\x01\xc0\x00\x02\x01\x01\xbb"},
	} {
		address, heard := scripted(t, c.answer+frame+hangUp)
		path, err := through(c.url+address, tcp.Candidate(c.target)).Connect(t.Context(), nil)
		testenv.Check(t, err)
		var first string
		_ = path.Receive(func(packets [][]byte) { first = string(packets[0]) }) // until the proxy hangs up
		if request := <-heard; first != "first" || request != c.request {
			t.Errorf("%s: the first packet is %q, and the request %q", c.url, first, request)
		}
	}
}

func TestEachRefusalIsNamed(t *testing.T) {
	const password = "me:hush@"
	status := func(code int, headers ...string) string {
		return fmt.Sprintf("HTTP/1.1 %d hush\r\n%s\r\n", code, strings.Join(append(headers, ""), "\r\n"))
	}
	for _, c := range []struct{ url, answer, want string }{
		{"http://", status(407, "Proxy-Authenticate: Basic realm=hush"), "407 Proxy Authentication Required: it wants a password"},
		{"http://" + password, status(407, "Proxy-Authenticate: NTLM", "Proxy-Authenticate: basic"), "refuses the user's name or password"},
		{"http://" + password, status(407, "Proxy-Authenticate: Negotiate"), "has only Basic"},
		{"http://" + password, status(302, "Location: http://hush.test/"), "login on a web page"},
		{"http://" + password, status(403), "only port 443"},
		{"http://" + password, status(405), "does not take CONNECT"},
		{"http://" + password, status(429), "too many"},
		{"http://" + password, status(503), "cannot reach the relay; a proxy on this machine"},
		{"http://" + password, hangUp, "closed the connection"},
		{"http://" + password, "HTTP/1.1 200 OK\r\n" + hangUp, "closed the connection"},
		{"http://" + password, "SSH-2.0-hush\r\n", "not HTTP"},
		{"http://" + password, status(200, "X: "+strings.Repeat("hush", 10000)), "not HTTP"},
		{"socks5://", "\x05\xff", "wants a password"},
		{"socks5://" + password, "\x05\xff", "other than by password"},
		{"socks5://" + password, "\x05\x01", "other than by password"},
		{"socks5://" + password, "\x05\x02\x01\x01", "refuses the user's name or password"},
		{"socks5://", "\x05\x00" + socksReply(1), "cannot reach the relay (general SOCKS server failure)"},
		{"socks5://", "\x05\x00" + socksReply(2), "forbids"},
		{"socks5://", "\x05\x00" + socksReply(4), "cannot reach the relay (host unreachable)"},
		{"socks5://", "\x05\x00" + socksReply(7), "does not take CONNECT"},
		{"socks5://", "\x05\x00" + socksReply(8), "kind of address"},
		{"socks5://" + password, hangUp, "closed the connection"},
		{"socks5://" + password, status(400), "not SOCKS5"},
	} {
		address, _ := scripted(t, c.answer)
		_, err := through(c.url+address, tcp.Candidate("relay.test:443")).Connect(t.Context(), nil)
		got := fmt.Sprint(err)
		if !strings.HasPrefix(got, "proxy: ") || !strings.Contains(got, c.want) || strings.Contains(got, "hush") {
			t.Errorf("%s, %.40q: got %s, want %q", c.url, c.answer, got, c.want)
		}
	}
}

func TestAProxyThatIsSilentOrAbsent(t *testing.T) {
	for _, scheme := range []string{"http://me:hush@", "socks5://me:hush@"} {
		l := testenv.Must(net.Listen("tcp", "127.0.0.1:0"))
		c := through(scheme+l.Addr().String(), tcp.Candidate("relay.test:443"))
		ctx, cancel := context.WithCancel(t.Context())
		go func() { // it gives up once the request has begun
			conn := testenv.Must(l.Accept())
			defer conn.Close()
			_, _ = conn.Read(make([]byte, 1))
			cancel()
			_, _ = io.Copy(io.Discard, conn)
		}()
		if _, err := c.Connect(ctx, nil); !strings.HasPrefix(fmt.Sprint(err), "proxy: it has not answered") {
			t.Errorf("a silent proxy: %v", err)
		}
		l.Close()
		_, err := c.Connect(t.Context(), nil)
		if got := fmt.Sprint(err); !strings.HasPrefix(got, "proxy: no connection") || strings.Contains(got, "hush") {
			t.Errorf("an absent proxy: %v", err)
		}
	}
}

func TestTheDialsLimitDoesNotEndThePath(t *testing.T) {
	address, _ := scripted(t, "HTTP/1.1 200 OK\r\n\r\n")
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	path, err := through(address, tcp.Candidate("relay.test:443")).Connect(ctx, nil)
	cancel()
	testenv.Check(t, err)
	client := echotest.Adopt(t, path)
	for range 3 {
		time.Sleep(10 * time.Millisecond)
		testenv.Check(t, client.Send([][]byte{{1}}))
	}
}
