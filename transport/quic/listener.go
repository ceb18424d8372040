package quic

import (
	"cmp"
	"context"
	"crypto/hkdf"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	quicgo "github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"

	"github.com/wgmux/wgmux/internal/carrier/fair"
	"github.com/wgmux/wgmux/internal/carrier/lobby"
	"github.com/wgmux/wgmux/internal/carrier/tlsconf"
	"github.com/wgmux/wgmux/internal/carrier/web"
	"github.com/wgmux/wgmux/transport"
)

// ListenOptions configure a listener. It needs CertFile and KeyFile.
type ListenOptions struct {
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
	// PathMTU is the most that any path to a client carries; the default is
	// 1500. Smaller paths are discovered.
	PathMTU int
	// Logger, if set, takes messages. None names a client.
	Logger *slog.Logger
}

// Listen listens on a "host:port" address, where the host may be empty. It
// ignores the target that a client names.
func Listen(address string, o ListenOptions) (_ transport.Listener, err error) {
	l := &listener{pathMTU: cmp.Or(o.PathMTU, transport.DefaultPathMTU)}
	if l.Gate, err = web.NewGate(o.Token, o.Secrets); err != nil {
		return nil, err
	}
	if l.site, err = web.Site(o.Site, o.Logger); err != nil {
		return nil, err
	}
	config, err := tlsconf.Server(o.CertFile, o.KeyFile, o.Logger)
	if err != nil {
		return nil, err
	}
	config.NextProtos = []string{http3.NextProtoH3}
	udp, err := net.ListenPacket("udp", address)
	if err != nil {
		return nil, err
	}
	l.socket = udp.(*net.UDPConn)
	l.quic.Conn = newListeningSocket(l.socket)
	l.quic.ConnContext = l.handshakes.begin
	l.quic.VerifySourceAddress = l.handshakes.needRetry
	if l.quic.StatelessResetKey, err = resetKey(config, l.Addr()); err == nil {
		l.conns, err = l.quic.ListenEarly(config, newConfig(min(safePacket, packetSize(l.pathMTU, nil))))
	}
	if err != nil {
		udp.Close()
		return nil, err
	}
	return l, nil
}

// resetKey is the same after a crash, so that the next process can tell
// clients at their first packet that their connections are gone. It differs
// between listeners, or one could be made to reset another's (RFC 9000, 21.11).
func resetKey(config *tls.Config, addr netip.AddrPort) (*quicgo.StatelessResetKey, error) {
	cert, err := config.GetCertificate(nil)
	if err != nil {
		return nil, err
	}
	secret, err := x509.MarshalPKCS8PrivateKey(cert.PrivateKey)
	if err != nil {
		return nil, fmt.Errorf("the certificate's key: %w", err)
	}
	key, err := hkdf.Key(sha256.New, secret, nil, "wgmux stateless reset "+addr.String(), len(quicgo.StatelessResetKey{}))
	if err != nil {
		return nil, err
	}
	return (*quicgo.StatelessResetKey)(key), nil
}

type listener struct {
	*web.Gate
	site    http.Handler
	pathMTU int

	socket     *net.UDPConn
	quic       quicgo.Transport
	conns      *quicgo.EarlyListener
	handshakes handshakes
	lobby      lobby.Lobby
	serving    sync.WaitGroup
	closing    sync.Once
}

func (l *listener) Addr() netip.AddrPort {
	addr := l.socket.LocalAddr().(*net.UDPAddr).AddrPort()
	return netip.AddrPortFrom(addr.Addr().Unmap(), addr.Port())
}

func (l *listener) Sockets() []syscall.Conn { return []syscall.Conn{l.socket} }

func (l *listener) Close() error {
	l.closing.Do(func() {
		// A deadline would also cut short the goodbyes of many healthy connections.
		stuck := time.AfterFunc(10*closeTimeout, func() { l.socket.Close() })
		defer stuck.Stop()
		l.conns.Close()
		l.lobby.Close()
		l.quic.Close()
		l.socket.Close()
	})
	return nil
}

func (l *listener) Serve(accept transport.Acceptor) error {
	defer l.lobby.Wait()
	defer l.serving.Wait()
	defer l.Close()
	for {
		conn, err := l.conns.Accept(context.Background())
		if errors.Is(err, quicgo.ErrServerClosed) {
			return net.ErrClosed
		} else if err != nil {
			return explain(err)
		}
		c := &serverConn{listener: l, conn: conn, accept: accept, streams: watchStreams(conn)}
		l.serving.Go(c.serve)
	}
}

// A serverConn is one connection, which may open one tunnel.
type serverConn struct {
	listener  *listener
	conn      *quicgo.Conn
	guest     *lobby.Guest
	accept    transport.Acceptor
	streams   *peerStreams
	tunnelled atomic.Bool
}

// serve sends SETTINGS with the handshake, as web servers do, which saves the
// client a round trip.
func (c *serverConn) serve() {
	defer hangUp(c.conn)
	server := &http3.Server{
		Handler:         c,
		EnableDatagrams: true,
		MaxHeaderBytes:  web.MaxHeaderBytes,
		Logger:          slog.New(slog.DiscardHandler),
	}
	h3, err := server.NewRawServerConn(c.conn)
	if err != nil {
		return
	}
	select {
	case <-c.conn.HandshakeComplete():
	case <-c.conn.Context().Done():
		return
	}
	c.listener.handshakes.finish(c.conn)
	c.guest = c.listener.lobby.Enter(fair.FromRemote(c.conn.RemoteAddr()), func() { hangUp(c.conn) })
	defer c.guest.Leave()
	for {
		stream, err := c.conn.AcceptStream(context.Background())
		if err != nil {
			return
		}
		go h3.HandleRequestStream(stream)
	}
}

func (c *serverConn) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	pass, token := c.listener.Check(r)
	if connect := r.Method == http.MethodConnect && r.Proto == protocol; !token || !connect || !strings.HasPrefix(r.URL.Path, pathPrefix) {
		if connect {
			c.listener.Reject()
		}
		c.listener.site.ServeHTTP(w, r)
		return
	}
	if peer, err := c.streams.await(r.Context()); err != nil || !peer.datagrams || c.tunnelled.Swap(true) {
		http.Error(w, "one tunnel a connection, with HTTP datagrams", http.StatusBadRequest)
		return
	}
	c.streams.stop() // it is no prober, and their readers cost 10 KiB
	c.guest.Invite(nil)
	w.Header().Set(http3.CapsuleProtocolHeader, "?1")
	w.WriteHeader(http.StatusOK)
	if http.NewResponseController(w).Flush() != nil {
		return
	}
	stream := w.(http3.HTTPStreamer).HTTPStream()
	t := newTunnel(c.conn, stream.StreamID(), c.listener.pathMTU)
	go t.watch(stream)
	go func() { // the handler's return frees the request, and a deep stack
		defer pass.OnRevoke(func() { hangUp(c.conn) })()
		c.guest.Serve(t, c.accept)
	}()
}
