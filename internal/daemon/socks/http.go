package socks

import (
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"sync"

	"github.com/wgmux/wgmux/internal/wg/wgstack"
)

// maxHeader is for a request's, and for a response's.
const maxHeader = 64 << 10

// silent is for net/http, whose lines would name the sites visited.
var silent = log.New(io.Discard, "", 0)

// An httpSession serves one client. Its connections to sites are its own, so
// they end with it.
type httpSession struct {
	server *server
	client *client
	sites  *http.Transport
}

func (s *server) serveHTTP(c *client) {
	h := &httpSession{server: s, client: c}
	h.sites = &http.Transport{DialContext: h.dial, DisableCompression: true, MaxIdleConns: 1, MaxResponseHeaderBytes: maxHeader}
	defer h.sites.CloseIdleConnections()
	web := &http.Server{Handler: h, MaxHeaderBytes: maxHeader, ReadHeaderTimeout: s.limits.request, ErrorLog: silent}
	_ = web.Serve(&lentConn{client: c, returned: make(chan struct{})}) // always net.ErrClosed
}

func (h *httpSession) dial(_ context.Context, _, address string) (net.Conn, error) {
	to, err := ParseTarget(address)
	if err != nil {
		return nil, err
	}
	remote, err := h.server.dial(h.client.ctx, to)
	if err != nil {
		return nil, err
	}
	return remote, nil
}

func (h *httpSession) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	credentials := http.Request{Header: http.Header{"Authorization": r.Header["Proxy-Authorization"]}}
	user, password, given := credentials.BasicAuth()
	if !h.server.login.admits(user, password) {
		if given { // a browser first tries without
			h.server.warn(errLogin.Error())
		}
		w.Header().Set("Proxy-Authenticate", `Basic realm="proxy", charset="UTF-8"`)
		w.Header().Set("Connection", "close")
		http.Error(w, "This proxy needs a user and a password.", http.StatusProxyAuthRequired)
		return
	}
	h.client.allowIdle(h.server.limits.idle)
	switch {
	case r.Method == http.MethodConnect:
		h.connect(w, r)
	case r.URL.Scheme == "http" && r.URL.Host != "":
		h.pass(w, r)
	default:
		http.Error(w, "This is a proxy. It takes CONNECT, and requests for a whole http:// URL.", http.StatusBadRequest)
	}
}

func (h *httpSession) connect(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Connection", "close") // what follows a refusal is no request
	to, err := ParseTarget(r.URL.Host)
	if err != nil {
		http.Error(w, "wgmux: "+err.Error(), http.StatusBadRequest)
		return
	}
	remote, err := h.server.dial(h.client.ctx, to)
	if err != nil {
		refuse(w, r, err)
		return
	}
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		remote.Abort()
		return
	}
	defer conn.Close()
	_, _ = io.WriteString(conn, "HTTP/1.1 200 Connection established\r\n\r\n") // the next read fails too
	early := io.LimitReader(buffered, int64(buffered.Reader.Buffered()))
	h.server.splice(h.client, io.MultiReader(early, h.client), remote)
}

func (h *httpSession) pass(w http.ResponseWriter, r *http.Request) {
	proxy := httputil.ReverseProxy{
		Transport: h.sites, FlushInterval: -1, ErrorLog: silent, ErrorHandler: refuse, Rewrite: keepAsSent,
		ModifyResponse: func(response *http.Response) error {
			if response.Header["Content-Type"] == nil {
				w.Header()["Content-Type"] = nil // or net/http would guess one
			}
			return nil
		},
	}
	// The request's own context would end when the client has finished sending.
	ctx, cancel := context.WithCancel(context.WithoutCancel(r.Context()))
	defer cancel()
	defer context.AfterFunc(h.client.ctx, cancel)()
	defer context.AfterFunc(r.Context(), func() { h.client.allowIdle(h.server.limits.halfClosed) })()
	// It panics if the body is cut short, which only a reset can tell an HTTP/1.0 client.
	whole := false
	defer func() {
		if !whole {
			h.client.abort()
		}
	}()
	proxy.ServeHTTP(w, r.WithContext(ctx))
	whole = true
}

// keepAsSent puts back what a reverse proxy tidies. It adds no Via, which would mark the user.
func keepAsSent(p *httputil.ProxyRequest) {
	p.Out.URL.RawQuery = p.In.URL.RawQuery
	for _, name := range []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto"} {
		p.Out.Header[name] = p.In.Header[name]
	}
}

func refuse(w http.ResponseWriter, _ *http.Request, err error) {
	status := http.StatusBadGateway
	if errors.Is(err, wgstack.ErrNoAnswer) {
		status = http.StatusGatewayTimeout
	}
	http.Error(w, "wgmux: "+err.Error(), status)
}

// A lentConn is a client as net/http wants one: a listener that accepts it
// once, and fails when the connection has been given back by Close.
type lentConn struct {
	*client
	lent     bool
	returned chan struct{}
	once     sync.Once
}

func (l *lentConn) Accept() (net.Conn, error) {
	if l.lent {
		<-l.returned
		return nil, net.ErrClosed
	}
	l.lent = true
	return l, nil
}

func (l *lentConn) Addr() net.Addr { return l.LocalAddr() }

// CloseWrite passes a half-close on, after an upgrade.
func (l *lentConn) CloseWrite() error { return l.tcp.CloseWrite() }

func (l *lentConn) Close() error {
	l.once.Do(func() { close(l.returned) })
	return nil
}
