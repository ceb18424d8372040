package ws

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"syscall"

	"github.com/coder/websocket"

	"github.com/wgmux/wgmux/internal/carrier/cover"
	"github.com/wgmux/wgmux/internal/carrier/poll"
	"github.com/wgmux/wgmux/internal/carrier/renew"
	"github.com/wgmux/wgmux/internal/carrier/stream"
	"github.com/wgmux/wgmux/internal/carrier/web"
	"github.com/wgmux/wgmux/internal/edition"
	"github.com/wgmux/wgmux/transport"
)

// ListenOptions configure a listener. It needs CertFile and KeyFile, or NoTLS.
type ListenOptions struct {
	// Path is where the WebSocket is, unescaped. The default is "/".
	Path string
	// CertFile and KeyFile name PEM files. A renewal needs no restart.
	CertFile, KeyFile string
	// Token is the bearer token that clients must present, if set.
	Token string
	// Secrets, if there is no Token, require the [transport.Secret.Token] of
	// any one of them. The listener is a [transport.SecretUser].
	Secrets []transport.Secret
	// Site is what everyone else sees: a folder to serve, or an http or https
	// URL to reverse-proxy. By default they get 404.
	Site string
	// Cover is the "host:port" of a real TLS site, to which everyone is spliced
	// whose hello does not prove the token. Clients then need a Pin, a clock that
	// is right to within ten minutes, and a Hello other than Go's.
	Cover string
	// ACME is the directory URL of an authority that is to issue and renew the
	// certificate, and it agrees to that authority's terms. CertFile, which may
	// be self-signed at first, gives the names or addresses, and is replaced. The
	// key stays. The authority must reach this listener on port 443.
	ACME string
	// HTTP3 has the site advertise that the same UDP port serves it too.
	HTTP3 bool
	// NoTLS is for a listener behind a reverse proxy that ends TLS.
	NoTLS bool
	// Logger, if set, takes messages. None names a client.
	Logger *slog.Logger
}

// Listen listens on a "host:port" address, where the host may be empty. It also
// serves the clients of package httpstream.
func Listen(address string, o ListenOptions) (_ transport.Listener, err error) {
	l := new(listener)
	if l.path, err = parsePath(o.Path); err != nil {
		return nil, err
	}
	if l.Gate, err = web.NewGate(o.Token, o.Secrets); err != nil {
		return nil, err
	}
	if l.site, err = web.Site(o.Site, o.Logger); err != nil {
		return nil, err
	}
	if o.HTTP3 {
		l.site = web.AdvertiseHTTP3(l.site)
	}
	if err := l.secure(o); err != nil {
		return nil, err
	}
	tcp, err := stream.ListenTCP(address)
	if err != nil {
		return nil, err
	}
	l.port = stream.NewPort(tcp, o.Logger)
	return l, nil
}

type listener struct {
	*web.Gate
	port *stream.Port
	tls  *tls.Config // nil for none
	path string
	site http.Handler

	cover   *cover.Cover   // nil for none
	renewer *renew.Renewer // likewise

	requests *poll.Server
}

// socketKey finds a request's *stream.Socket in its context.
type socketKey struct{}

func (l *listener) Addr() netip.AddrPort { return l.port.AddrPort() }

func (l *listener) Sockets() []syscall.Conn { return l.port.Sockets() }

func (l *listener) Close() error { return l.port.Close() }

func (l *listener) Serve(accept transport.Acceptor) error {
	l.requests = poll.NewServer(l.path, l.Gate, accept)
	defer l.requests.Shutdown()
	defer l.port.Shutdown()
	// It has no timeouts, since the port ends whatever is not accepted in time.
	server := &http.Server{
		Handler:        http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { l.handle(w, r, accept) }),
		TLSConfig:      l.tls,
		MaxHeaderBytes: web.MaxHeaderBytes,
		HTTP2:          &http.HTTP2Config{MaxConcurrentStreams: 16, MaxReadFrameSize: 16 << 10, MaxReceiveBufferPerConnection: 64 << 10},
		ErrorLog:       web.Silence(),
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, socketKey{}, bottom(conn))
		},
	}
	if edition.Small { // it may lack HTTP/2, which net/http would announce all the same
		server.Protocols = new(http.Protocols)
		server.Protocols.SetHTTP1(true)
	}
	if l.tls == nil {
		return server.Serve(l.port)
	}
	return l.serveTLS(server)
}

func (l *listener) handle(w http.ResponseWriter, r *http.Request, accept transport.Acceptor) {
	socket := r.Context().Value(socketKey{}).(*stream.Socket)
	if l.requests.Handle(w, r, socket) {
		return
	}
	// Both are checked, so that timing does not tell which was wrong.
	path := web.Equal(r.URL.Path, l.path)
	pass, token := l.Check(r)
	if upgrade := web.AsksUpgrade(r, "websocket"); !path || !token || !upgrade {
		if upgrade {
			l.Reject()
		}
		l.site.ServeHTTP(w, r)
		return
	}
	// No cookie admits anyone, so Origin does not matter, and a proxy may have changed Host.
	filler := new(recordFiller)
	conn, err := websocket.Accept(leanHijacker{w, filler}, r, &websocket.AcceptOptions{InsecureSkipVerify: true})
	if err != nil {
		return // Accept has answered
	}
	socket.Invite(web.ForwardedFor(r))
	go func() { // so that the request, and the stack that TLS's handshake grew, are freed
		defer pass.OnRevoke(func() { socket.Close() })()
		socket.Serve(newMessages(conn, filler), accept)
	}()
}
