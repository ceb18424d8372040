package portal

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"time"

	"golang.org/x/net/netutil"
)

const (
	maxConnections = 64
	headerTimeout  = 30 * time.Second
)

// Serve runs an HTTP proxy on listener. When ctx ends, it cuts every connection.
func Serve(ctx context.Context, listener net.Listener, dial Dialer) {
	upstream := &http.Transport{DialContext: dial, DisableKeepAlives: true}
	plain := &httputil.ReverseProxy{Rewrite: func(*httputil.ProxyRequest) {}, Transport: upstream, ErrorLog: log.New(io.Discard, "", 0)}
	server := &http.Server{
		ReadHeaderTimeout: headerTimeout,
		BaseContext:       func(net.Listener) context.Context { return ctx },
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch {
			case r.Method == http.MethodConnect:
				connect(ctx, w, r.Host, dial)
			case r.URL.Scheme == "http":
				plain.ServeHTTP(w, r)
			default: // which is all that a page in another browser can send
				http.Error(w, "this is a proxy", http.StatusBadRequest)
			}
		}),
	}
	context.AfterFunc(ctx, func() { server.Close() })
	_ = server.Serve(netutil.LimitListener(listener, maxConnections)) // it ends with ctx
}

func connect(ctx context.Context, w http.ResponseWriter, address string, dial Dialer) {
	far, err := dial(ctx, "tcp", address)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer far.Close()
	near, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer near.Close()
	if _, err := io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n"); err != nil {
		return
	}
	ctx, end := context.WithCancel(ctx)
	defer end()
	pump := func(to io.Writer, from io.Reader) {
		_, _ = io.Copy(to, from) // the browser sees a failure
		end()
	}
	go pump(far, buffered)
	go pump(near, far)
	<-ctx.Done()
}
