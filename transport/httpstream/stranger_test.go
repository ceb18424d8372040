package httpstream_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"strings"
	"sync"
	"testing"

	"github.com/wgmux/wgmux/internal/testkit/echotest"
	"github.com/wgmux/wgmux/internal/testkit/testcert"
	"github.com/wgmux/wgmux/internal/testkit/testenv"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/httpstream"
	"github.com/wgmux/wgmux/transport/transporttest"
	"github.com/wgmux/wgmux/transport/ws"
)

func plainCandidate(address, path, token string) transport.Candidate {
	return testenv.Must(httpstream.Candidate(address, httpstream.Options{Path: path, Token: token, NoTLS: true}))
}

func serveHTTP(t *testing.T, h http.HandlerFunc) string {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func TestFailedDials(t *testing.T) {
	relay := echotest.Serve(t, testenv.Must(ws.Listen("127.0.0.1:0", listenOptions(testcert.Cert{}))))
	portal := serveHTTP(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, strings.Repeat("Please log in. ", 9)) })
	terse := serveHTTP(t, func(http.ResponseWriter, *http.Request) {})
	redirect := serveHTTP(t, http.RedirectHandler("http://"+relay, http.StatusFound).ServeHTTP)
	rude := serveHTTP(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	wordy := serveHTTP(t, func(w http.ResponseWriter, r *http.Request) { w.Header().Set("X", strings.Repeat(r.URL.Path, 999)) })
	for _, c := range []struct{ address, path, token, want string }{
		{relay, path + "2", token, "404 Not Found"},
		{relay, path, token + "2", "404 Not Found"},
		{relay, path, "", "404 Not Found"},
		{portal, path, token, "200 OK, and not as a relay does"},
		{terse, path, token, "200 OK, and not as a relay does"},
		{redirect, path, token, "302 Found"},
		{rude, path, token, "closed the connection"},
		{wordy, path, token, "too long"},
	} {
		candidate := plainCandidate(c.address, c.path, c.token)
		_, err := candidate.Connect(t.Context(), nil)
		if shown := fmt.Sprint(candidate.Name, err); !strings.Contains(shown, c.want) || strings.Contains(shown, "hidden") {
			t.Errorf("got %q, want %q and no secret", shown, c.want)
		}
	}
}

func TestBadOptions(t *testing.T) {
	for _, o := range []httpstream.Options{{Path: "x"}, {Token: "a b"}, {Pin: "x"}, {Host: "a\r\nb"}, {NoTLS: true, ServerName: "a.test"}} {
		if _, err := httpstream.Candidate("127.0.0.1:1", o); err == nil {
			t.Errorf("a candidate took %+v", o)
		}
	}
}

// A proxy sees no token, no WireGuard and no path twice, and can use nothing again.
func TestWhatAProxySees(t *testing.T) {
	relay := echotest.Serve(t, testenv.Must(ws.Listen("127.0.0.1:0", listenOptions(testcert.Cert{}))))
	upstream := &http.Transport{DisableKeepAlives: true}
	reverse := &httputil.ReverseProxy{Transport: upstream, Rewrite: func(r *httputil.ProxyRequest) {
		r.Out.URL.Scheme = "http"
		r.Out.URL.Host = relay
	}, ErrorHandler: func(http.ResponseWriter, *http.Request, error) {}}
	var mu sync.Mutex
	var paths []string
	var bodies [][]byte
	proxy := serveHTTP(t, func(w http.ResponseWriter, r *http.Request) {
		whole, _ := httputil.DumpRequest(r, true)
		if bytes.Contains(whole, []byte(token)) || bytes.Contains(whole, transporttest.Data(1, 1, 96)[:16]) {
			t.Errorf("a request shows too much: %q", whole)
		}
		_, body, _ := bytes.Cut(whole, []byte("\r\n\r\n"))
		mu.Lock()
		paths = append(paths, r.URL.EscapedPath())
		bodies = append(bodies, body)
		mu.Unlock()
		reverse.ServeHTTP(w, r)
	})
	client := echotest.Dial(t, plainCandidate(proxy, path, token))
	client.Check(96, 96, 96)

	mu.Lock()
	var replays []*http.Request
	for i := range 2 { // the request for a session, and one of it
		replays = append(replays, testenv.Must(http.NewRequest(http.MethodPost, "http://"+relay+paths[i], bytes.NewReader(bodies[i]))))
	}
	if paths[1][:24] == paths[2][:24] {
		t.Errorf("two requests start alike: %q", paths[1:3])
	}
	mu.Unlock()
	for i, again := range replays {
		response := testenv.Must(upstream.RoundTrip(again)) //nolint:bodyclose // it is
		page := testenv.Must(io.ReadAll(response.Body))
		response.Body.Close()
		if response.StatusCode != http.StatusNotFound {
			t.Errorf("a replay of request %d got %s, %q, and not the site", i, response.Status, page)
		}
	}
	client.Check(112)
	client.Close()
}

func TestARevokedSecretEndsItsSessions(t *testing.T) {
	kept := transport.Secret{1}
	revoked := transport.Secret{2}
	relay := testenv.Must(ws.Listen("127.0.0.1:0", ws.ListenOptions{NoTLS: true, Secrets: []transport.Secret{kept, revoked}}))
	address := echotest.Serve(t, relay)
	stays := echotest.Dial(t, plainCandidate(address, "", kept.Token()))
	goes := echotest.Dial(t, plainCandidate(address, "/", revoked.Token()))
	stays.Check(32)
	goes.Check(32)
	relay.(transport.SecretUser).SetSecrets([]transport.Secret{kept})
	if err := goes.End(); !strings.Contains(err.Error(), "ended the session") {
		t.Errorf("it ended with %v", err)
	}
	stays.Check(32)
}
