package ws_test

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/netip"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/coder/websocket"
	"go.uber.org/goleak"

	"github.com/wgmux/wgmux/internal/carrier/lobby"
	"github.com/wgmux/wgmux/internal/testkit/echotest"
	"github.com/wgmux/wgmux/internal/testkit/testcert"
	"github.com/wgmux/wgmux/internal/testkit/testenv"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/transporttest"
	"github.com/wgmux/wgmux/transport/ws"
)

const (
	path  = "/hidden path"
	token = "sesame"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func listenOptions(cert testcert.Cert) ws.ListenOptions {
	return ws.ListenOptions{Path: path, Token: token, CertFile: cert.CertFile, KeyFile: cert.KeyFile, NoTLS: cert.CertFile == ""}
}

func serve(t *testing.T, o ws.ListenOptions) string {
	return echotest.Serve(t, testenv.Must(ws.Listen("127.0.0.1:0", o)))
}

func TestConformance(t *testing.T) {
	for name, cert := range map[string]testcert.Cert{"ws": {}, "wss": testcert.New(t)} {
		t.Run(name, func(t *testing.T) {
			transporttest.Run(t, transporttest.Subject{
				Listen: func(address string) (transport.Listener, error) { return ws.Listen(address, listenOptions(cert)) },
				Candidate: func(address string) transport.Candidate {
					return testenv.Must(ws.Candidate(address, ws.Options{Path: path, Token: token, CAFile: cert.CertFile, NoTLS: name == "ws"}))
				},
			})
		})
	}
}

func TestFailedDials(t *testing.T) {
	cert := testcert.New(t, "a.test")
	other := testcert.New(t, "a.test")
	secure := serve(t, listenOptions(cert))
	plain := serve(t, listenOptions(testcert.Cert{}))
	redirect := httptest.NewServer(http.RedirectHandler("http://"+plain+"/hidden%20path", http.StatusFound))
	defer redirect.Close()
	rude := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer rude.Close()
	for _, c := range []struct {
		address string
		options ws.Options
		want    string
	}{
		{secure, ws.Options{Path: path, Token: token, Pin: other.Pin}, "has the pin " + cert.Pin},
		{secure, ws.Options{Path: path, Token: token, CAFile: other.CertFile}, "unknown authority"},
		{secure, ws.Options{Path: path, Token: token, CAFile: cert.CertFile, ServerName: "b.test"}, "not b.test"},
		{secure, ws.Options{Path: path + "2", Token: token, Pin: cert.Pin}, "404 Not Found"},
		{secure, ws.Options{Path: path, Token: token + "2", Pin: cert.Pin}, "404 Not Found"},
		{plain, ws.Options{Path: path, Token: token}, "speak TLS?"},
		{redirect.Listener.Addr().String(), ws.Options{Path: path, Token: token, NoTLS: true}, "302 Found"},
		{rude.Listener.Addr().String(), ws.Options{Path: path, Token: token, NoTLS: true}, "opening a WebSocket"},
	} {
		candidate := testenv.Must(ws.Candidate(c.address, c.options))
		_, err := candidate.Connect(t.Context(), nil)
		if shown := fmt.Sprint(candidate.Name, err); !strings.Contains(shown, c.want) || strings.Contains(shown, "hidden") || strings.Contains(shown, token) {
			t.Errorf("got %q, want %q and no secret", shown, c.want)
		}
	}
}

func TestBadOptions(t *testing.T) {
	for _, o := range []ws.Options{{Path: "x"}, {Token: "a b"}, {Pin: "x"}, {Host: "a b"}, {NoTLS: true, Pin: strings.Repeat("a", 64)}} {
		if _, err := ws.Candidate("127.0.0.1:1", o); err == nil {
			t.Errorf("a candidate took %+v", o)
		}
	}
	for _, o := range []ws.ListenOptions{{}, {NoTLS: true, CertFile: "x"}, {NoTLS: true, Path: "x"}, {NoTLS: true, Site: "x://"}} {
		if _, err := ws.Listen("127.0.0.1:0", o); err == nil {
			t.Errorf("a listener took %+v", o)
		}
	}
}

func TestRenewalKeepsConnections(t *testing.T) {
	old := testcert.New(t)
	next := testcert.New(t)
	address := serve(t, listenOptions(old))
	before := echotest.Dial(t, testenv.Must(ws.Candidate(address, ws.Options{Path: path, Token: token, Pin: old.Pin})))
	old.Replace(t, next)
	echotest.Dial(t, testenv.Must(ws.Candidate(address, ws.Options{Path: path, Token: token, Pin: next.Pin}))).Check(32)
	before.Check(32)
}

func TestTurnCoversOnlyTheHandshake(t *testing.T) {
	var turn atomic.Pointer[string]
	ctx, cancel := context.WithCancel(t.Context())
	server := httptest.NewTLSServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		if name := turn.Load(); name == nil || *name != "a.test" {
			t.Error("the turn for a.test had not ended before the request")
		}
		cancel() // which must end a dial that the server never answers
		<-t.Context().Done()
	}))
	t.Cleanup(server.Close)
	address := server.Listener.Addr().String()
	pin := fmt.Sprintf("%x", sha256.Sum256(server.Certificate().Raw))
	c := testenv.Must(ws.Candidate(address, ws.Options{ServerName: "a.test", Pin: pin}))
	d := c.Dialer(netip.MustParseAddrPort(address), nil)
	d.Turn = func(_ context.Context, name string) (func(), error) { return func() { turn.Store(&name) }, nil }
	if _, err := c.Dial(ctx, d); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want the context's error", err)
	}
}

// answer returns a whole response, but for its date.
func answer(address, path, token string, upgrade bool) string {
	conn := testenv.Must(net.Dial("tcp", address))
	defer conn.Close()
	fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: a.test\r\nAuthorization: Bearer %s\r\n", path, token)
	if upgrade {
		fmt.Fprint(conn, "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n")
	}
	fmt.Fprint(conn, "\r\n")
	response := testenv.Must(http.ReadResponse(bufio.NewReader(conn), nil)) //nolint:bodyclose // on the next line
	defer response.Body.Close()
	response.Header.Del("Date")
	return string(testenv.Must(httputil.DumpResponse(response, response.StatusCode != http.StatusSwitchingProtocols)))
}

func TestStrangersGetOneAnswer(t *testing.T) {
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "recipes") }))
	defer origin.Close()
	for site, want := range map[string]string{"": "404", t.TempDir(): "404", origin.URL: "recipes"} {
		address := serve(t, ws.ListenOptions{Path: "/a", Token: token, NoTLS: true, Site: site})
		ordinary := answer(address, "/b", "", false)
		if !strings.Contains(ordinary, want) {
			t.Errorf("site %q: got %q", site, ordinary)
		}
		for _, got := range []string{answer(address, "/b", token, true), answer(address, "/a", "guess", true), answer(address, "/a", token, false)} {
			if got != ordinary {
				t.Errorf("site %q: got %q, unlike %q", site, got, ordinary)
			}
		}
		if got := answer(address, "/a", token, true); !strings.Contains(got, "101") {
			t.Errorf("site %q: the right path and token got %q", site, got)
		}
	}
}

func TestStrangersAreLimitedAndNotLogged(t *testing.T) {
	var logged bytes.Buffer
	log.SetOutput(&logged)
	defer log.SetOutput(os.Stderr)
	cert := testcert.New(t)
	o := listenOptions(cert)
	o.Logger = slog.New(slog.NewTextHandler(&logged, &slog.HandlerOptions{Level: slog.LevelDebug}))
	address := serve(t, o)

	junk := testenv.Must(net.Dial("tcp", address))
	defer junk.Close()
	fmt.Fprint(junk, "not a TLS handshake")
	_, _ = io.ReadAll(junk)
	oldest := testenv.Must(net.Dial("tcp", address)) // silent, or it would outlast the silent ones
	defer oldest.Close()
	for range lobby.Capacity {
		defer testenv.Must(net.Dial("tcp", address)).Close()
	}
	if _, err := oldest.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("the oldest stranger: got %v, want EOF", err)
	}
	echotest.Dial(t, testenv.Must(ws.Candidate(address, ws.Options{Path: path, Token: token, Pin: cert.Pin}))).Check(32, 0xffff)
	if logged.Len() > 0 {
		t.Errorf("logged %q", logged.String())
	}
}

func TestMessageFormat(t *testing.T) {
	address := serve(t, ws.ListenOptions{NoTLS: true})
	conn, _, err := websocket.Dial(t.Context(), "ws://"+address, nil) //nolint:bodyclose // Dial does
	testenv.Must(0, err)
	defer func() { _ = conn.CloseNow() }()
	frame := append([]byte{0, 32}, transporttest.Data(1, 1, 32)...)
	batch := bytes.Repeat(frame, 3)
	// A batch is one message, but a reader does not depend on that.
	for _, message := range [][]byte{batch[:1], {}, batch[1:]} {
		testenv.Must(0, conn.Write(t.Context(), websocket.MessageBinary, message))
	}
	if kind, got, err := conn.Read(t.Context()); kind != websocket.MessageBinary || !bytes.Equal(got, batch) {
		t.Errorf("got %v % x, %v", kind, got, err)
	}
	if err := conn.Ping(conn.CloseRead(t.Context())); err != nil { // as a proxy may
		t.Errorf("ping: %v", err)
	}
}
