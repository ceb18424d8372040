package portal

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"

	"github.com/wgmux/wgmux/internal/testkit/testenv"
)

// only leads every dial to one server.
func only(server *httptest.Server) Dialer {
	return func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, server.Listener.Addr().String())
	}
}

func TestDetect(t *testing.T) {
	const login = "https://portal.test/login?id=1"
	for _, c := range []struct {
		status               int
		location, body, want string
	}{
		{302, login, "", login},
		{307, login, "", login},
		{511, "", "Log in first", "http://relay.test/"},
		{511, "", `<meta http-equiv="refresh" content="0; url=` + login + `">`, login},
		{200, "", `<script>window.location = "` + login + `"</script>`, login},
		{200, "", "Welcome to nginx", ""},
		{301, "https://www.relay.test/", "", ""},
		{302, "https://relay.test/", "", ""},
		{302, "/index.html", "", ""},
		{302, "file://portal.test/etc/passwd", "", ""},
		{200, "", "<script>location = 'http://portal.test/?\u009b2J'</script>", ""},
		{404, "", "", ""},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", c.location)
			w.WriteHeader(c.status)
			io.WriteString(w, c.body) //nolint:errcheck // the client checks
		}))
		if page, found := Detect(t.Context(), only(server), "relay.test"); page != c.want || found != (c.want != "") {
			t.Errorf("%+v: got %q, %v", c, page, found)
		}
		server.Close()
	}
}

func TestProxyCarriesTLSUntilItsEnd(t *testing.T) {
	site := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	}))
	defer site.Close()
	listener := testenv.Must(net.Listen("tcp", "127.0.0.1:0"))
	ctx, end := context.WithCancel(t.Context())
	go Serve(ctx, listener, only(site))

	browser := site.Client()
	browser.Transport.(*http.Transport).Proxy = http.ProxyURL(&url.URL{Scheme: "http", Host: listener.Addr().String()})
	response, err := browser.Get("https://example.com/")
	testenv.Check(t, err)
	defer response.Body.Close()
	end()
	if _, err := io.ReadAll(response.Body); err == nil {
		t.Error("the connection was not cut")
	}
}
