package web

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"testing/fstest"
)

func TestNames(t *testing.T) {
	for _, c := range [][4]string{
		{"a.test:443", "", "", "a.test a.test"},
		{"a.test:8443", "", "", "a.test a.test:8443"},
		{"192.0.2.1:443", "b.test", "", "b.test b.test"},
		{"192.0.2.1:443", "b.test", "c.test", "b.test c.test"},
		{"[fe80::1%eth0]:443", "", "", "fe80::1 [fe80::1]"},
		{"a.test", "", "", "missing port"},
		{":443", "", "", "no host"},
		{"a.test:443", "b.test:443", "", "not a server name"},
		{"a.test:443", "", "c.test\r\nX: y", "cannot be sent as Host"},
	} {
		name, host, err := Names(c[0], c[1], c[2], "443")
		if name+" "+host != c[3] && (err == nil || !strings.Contains(err.Error(), c[3])) {
			t.Errorf("%q: got %q, %q, %v", c, name, host, err)
		}
	}
}

func TestToken(t *testing.T) {
	for header, want := range map[string]bool{"Bearer abc": true, "bearer abc": true, "Bearer ab": false, "Bearer abcd": false, "Basic abc": false, "": false} {
		r := &http.Request{Header: http.Header{"Authorization": {header}}}
		if Token("abc").admits(r) != want || !Token("").admits(r) {
			t.Errorf("%q: want %v, and true when no token is required", header, want)
		}
	}
	if _, err := ParseToken("sesame\n"); err == nil || strings.Contains(err.Error(), "sesame") {
		t.Errorf("a token with a line break: %v", err)
	}
}

func ask(t *testing.T, site, method, path string) string {
	handler, err := Site(site, nil)
	if err != nil {
		t.Fatal(err)
	}
	w := httptest.NewRecorder()
	r := httptest.NewRequest(method, path, nil)
	r.Header = Token("abc").Header()
	r.Header.Set("X-Real-Ip", "192.0.2.1") // as from a proxy in front
	handler.ServeHTTP(w, r)
	return fmt.Sprint(w.Code, " ", w.Body)
}

func TestSite(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, fstest.MapFS{"index.html": {Data: []byte("home")}, "pics/a": {Data: []byte("a")}, ".git/config": {}, "odd/index.html/a": {}}); err != nil {
		t.Fatal(err)
	}
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.URL.Path, r.Header["Authorization"], append(r.Header["X-Forwarded-For"], r.Header["X-Real-Ip"]...))
	}))
	defer origin.Close()
	for _, c := range [][4]string{
		{"", "GET", "/", "404"},
		{dir, "GET", "/", "200 home"},
		{dir, "GET", "/pics/a", "200 a"},
		{dir, "GET", "/pics/", "404"},
		{dir, "GET", "/odd/", "404"}, // its index cannot be opened
		{dir, "GET", "/.git/config", "404"},
		{dir + "/pics", "GET", "/../index.html/x", "404"},
		{dir, "POST", "/", "405"},
		{origin.URL + "/base", "GET", "/page", "200 /base/page[] []"},
		{origin.URL + "/base", "GET", "/a/../../admin", "200 /base/admin"},
		{origin.URL + "/base", "GET", "/%2e%2e%2fadmin", "200 /base/admin"},
		{origin.URL + "/base", "GET", "/a..b", "200 /base/a..b"},
		{origin.URL, "CONNECT", "a.test:443", "405"},
	} {
		if got := ask(t, c[0], c[1], c[2]); !strings.HasPrefix(got, c[3]) {
			t.Errorf("%q: got %q", c, got)
		}
	}
	origin.Close()
	if got := ask(t, origin.URL, "GET", "/"); !strings.HasPrefix(got, "502") {
		t.Errorf("with the site down: got %q", got)
	}
	for _, bad := range []string{dir + "/missing", dir + "/index.html", "ftp://a.test", "http://", "http://u:p@a.test"} {
		if _, err := Site(bad, nil); err == nil {
			t.Errorf("the site %q was accepted", bad)
		}
	}
}

func TestAsksUpgrade(t *testing.T) {
	for lines, want := range map[string]bool{
		"websocket": true, "h2c,\tWebSocket ": true, "h2c\nwebsocket": true,
		"": false, "websockets": false, "web socket": false, "websoc\u212aet": false,
	} {
		if AsksUpgrade(&http.Request{Header: http.Header{"Upgrade": strings.Split(lines, "\n")}}, "websocket") != want {
			t.Errorf("%q: want %v", lines, want)
		}
	}
}

func TestForwardedFor(t *testing.T) {
	for header, want := range map[string]string{
		"":                                "[]",
		"192.0.2.1":                       "[192.0.2.1]",
		"10.0.0.1, 2001:db8::1,192.0.2.1": "[192.0.2.1 2001:db8::1]",
		"10.0.0.1\n192.0.2.1":             "[192.0.2.1 10.0.0.1]",
		"10.0.0.1, unknown, 192.0.2.1":    "[192.0.2.1]",
	} {
		r := &http.Request{Header: http.Header{"X-Forwarded-For": strings.Split(header, "\n")}}
		if got := fmt.Sprint(ForwardedFor(r)); got != want {
			t.Errorf("%q: got %s, want %s", header, got, want)
		}
	}
}
