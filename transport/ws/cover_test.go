//go:build !small

package ws_test

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/wgmux/wgmux/internal/carrier/web"
	"github.com/wgmux/wgmux/internal/testkit/echotest"
	"github.com/wgmux/wgmux/internal/testkit/testcert"
	"github.com/wgmux/wgmux/internal/testkit/testenv"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/httpstream"
	"github.com/wgmux/wgmux/transport/ws"
)

var secret = transport.Secret{1}

func covered(t *testing.T, site string) (address string, o ws.Options) {
	cert := testcert.New(t)
	address = serve(t, ws.ListenOptions{CertFile: cert.CertFile, KeyFile: cert.KeyFile, Secrets: []transport.Secret{{2}, secret}, Cover: site})
	return address, ws.Options{ServerName: "example.com", Pin: cert.Pin, Token: secret.Token()}
}

func TestStrangersSeeTheCover(t *testing.T) {
	site := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "recipes") }))
	site.Config.ErrorLog = web.Silence()
	site.StartTLS()
	defer site.Close()
	address, o := covered(t, site.Listener.Addr().String())

	for _, o.Hello = range []string{"chrome", "firefox", "safari"} {
		echotest.Dial(t, testenv.Must(ws.Candidate(address, o))).Check(32, 1400)
	}
	requests := httpstream.Options{ServerName: o.ServerName, Pin: o.Pin, Token: o.Token}
	echotest.Dial(t, testenv.Must(httpstream.Candidate(address, requests))).Check(32, 1400)
	response := testenv.Must(site.Client().Get("https://" + address)) //nolint:bodyclose // on the next line
	defer response.Body.Close()
	if page := testenv.Must(io.ReadAll(response.Body)); string(page) != "recipes" {
		t.Errorf("a visitor that trusts only the site got %q", page)
	}
	o.Token = transport.Secret{3}.Token()
	if _, err := testenv.Must(ws.Candidate(address, o)).Connect(t.Context(), nil); !strings.Contains(fmt.Sprint(err), "has the pin") {
		t.Errorf("another secret: got %v, want the site's certificate", err)
	}
}

// firstRecord returns what a client opens with, which then reaches no listener.
func firstRecord(t *testing.T, o ws.Options) []byte {
	l := testenv.Must(net.Listen("tcp", "127.0.0.1:0"))
	defer l.Close()
	o.Hello = "chrome"
	go func() { _, _ = testenv.Must(ws.Candidate(l.Addr().String(), o)).Connect(t.Context(), nil) }()
	conn := testenv.Must(l.Accept())
	defer conn.Close()
	header := make([]byte, 5)
	testenv.Must(io.ReadFull(conn, header))
	body := make([]byte, int(header[3])<<8|int(header[4]))
	testenv.Must(io.ReadFull(conn, body))
	return append(header, body...)
}

// say sends pieces and a FIN, and returns the whole answer.
func say(address string, pieces ...[]byte) []byte {
	conn := testenv.Must(net.Dial("tcp", address)).(*net.TCPConn)
	defer conn.Close()
	for _, piece := range pieces {
		testenv.Must(conn.Write(piece))
		time.Sleep(5 * time.Millisecond)
	}
	_ = conn.CloseWrite()
	answer, _ := io.ReadAll(conn)
	return answer
}

func TestAllButAFreshProofReachesTheCoverUnchanged(t *testing.T) {
	site := testenv.Must(net.Listen("tcp", "127.0.0.1:0"))
	defer site.Close()
	go func() { // an echo
		for conn, err := site.Accept(); err == nil; conn, err = site.Accept() {
			_, _ = io.Copy(conn, conn)
			conn.Close()
		}
	}()
	address, o := covered(t, site.Addr().String())
	hello := firstRecord(t, o)
	changed := slices.Clone(hello)
	changed[len(changed)-1] ^= 1
	for name, opening := range map[string][]byte{
		"a changed hello": changed, "half a hello": hello[:900], "HTTP": []byte("GET / HTTP/1.1\r\n\r\n"),
		"a huge record": {22, 3, 1, 255, 255, 1}, "an empty record": {22, 3, 1, 0, 0}, "nothing": {},
	} {
		if got := say(address, opening); !bytes.Equal(got, opening) {
			t.Errorf("%s: sent %d bytes, and got %d others", name, len(opening), len(got))
		}
	}
	const serverHello = 2
	if got := say(address, hello[:3], hello[3:1400], hello[1400:]); len(got) < 6 || got[5] != serverHello {
		t.Errorf("a fresh hello in three segments got %.6x", got)
	}
	if !bytes.Equal(say(address, hello), hello) {
		t.Error("a replay got past the cover")
	}
	time.Sleep(2 * time.Millisecond) // the stamp's unit
	if restarted, _ := covered(t, site.Addr().String()); !bytes.Equal(say(restarted, hello), hello) {
		t.Error("a replay got past the cover after a restart")
	}
}

func TestACoverThatIsDownShowsNoCertificate(t *testing.T) {
	address, o := covered(t, testenv.Must(testenv.FreeAddress()))
	if conn, err := tls.Dial("tcp", address, &tls.Config{InsecureSkipVerify: true}); err == nil {
		conn.Close()
		t.Error("a stranger shook hands")
	}
	echotest.Dial(t, testenv.Must(ws.Candidate(address, o))).Check(32)
}

func TestBadCovers(t *testing.T) {
	cert := testcert.New(t)
	for want, o := range map[string]ws.ListenOptions{
		"needs a secret": {Cover: "a.test:443"},
		"22 characters":  {Cover: "a.test:443", Token: token},
		"host and port":  {Cover: "a.test", Token: secret.Token()},
		"nobody would":   {Cover: "a.test:443", Token: secret.Token(), Site: t.TempDir()},
		"https URL":      {ACME: "http://a.test/dir"},
	} {
		o.CertFile = cert.CertFile
		o.KeyFile = cert.KeyFile
		if _, err := ws.Listen("127.0.0.1:0", o); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
