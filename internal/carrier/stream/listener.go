package stream

import (
	"cmp"
	"context"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"syscall"
	"time"

	"github.com/wgmux/wgmux/internal/carrier/fair"
	"github.com/wgmux/wgmux/internal/carrier/lobby"
	"github.com/wgmux/wgmux/internal/host/descriptors"
	"github.com/wgmux/wgmux/internal/host/errno"
	"github.com/wgmux/wgmux/transport"
)

const (
	acceptPause = 50 * time.Millisecond
	logInterval = time.Minute
	// The connection that finds descriptors short is lost, so it makes room for several.
	evictAtOnce = 16
)

// ListenTCP opens a TCP port on a "host:port" address, where the host may be empty.
func ListenTCP(address string) (net.Listener, error) {
	config := net.ListenConfig{KeepAlive: -1} // a fixed beat would mark the connections
	config.SetMultipathTCP(false)
	return config.Listen(context.Background(), "tcp", address)
}

// A Port is a [net.Listener] of [*Socket]. Each is limited by a lobby until
// [Socket.Serve] has had it accepted.
type Port struct {
	net.Listener
	logger *slog.Logger
	lobby  lobby.Lobby
	logged time.Time
}

// NewPort takes l over. The logger may be nil.
func NewPort(l net.Listener, logger *slog.Logger) *Port {
	return &Port{Listener: l, logger: cmp.Or(logger, slog.New(slog.DiscardHandler))}
}

// Accept outlasts a shortage of descriptors or memory. Calls must not overlap.
func (p *Port) Accept() (net.Conn, error) {
	for {
		conn, err := p.Listener.Accept()
		if err == nil {
			if err = checkDescriptor(conn); err == nil {
				s := NewSocket(conn)
				s.guest = p.lobby.Enter(fair.FromRemote(conn.RemoteAddr()), func() { conn.Close() })
				return s, nil
			}
			conn.Close()
		}
		number := errno.Of(err)
		if number == 0 || number == syscall.EBADF || number == syscall.EINVAL {
			return nil, err
		}
		message := "cannot accept a connection; still trying"
		freed := 0
		if descriptors.Exhausted(err) {
			message = descriptors.Advice
			for freed < evictAtOnce && p.lobby.MakeRoom() {
				freed++
			}
		}
		if time.Since(p.logged) > logInterval {
			p.logged = time.Now()
			p.logger.Warn(message, "listener", p.AddrPort(), "error", number)
		}
		if freed == 0 {
			time.Sleep(acceptPause)
		}
	}
}

// checkDescriptor leaves some for sockets towards WireGuard, which a
// connection is of no use without.
func checkDescriptor(conn net.Conn) (err error) {
	if tcp, ok := conn.(*net.TCPConn); ok {
		if raw, _ := tcp.SyscallConn(); raw != nil {
			_ = raw.Control(func(fd uintptr) { err = descriptors.Check(fd, 2*descriptors.Reserve) })
		}
	}
	return err
}

// AddrPort returns the address that the port is bound to, if that is an IP address.
func (p *Port) AddrPort() netip.AddrPort {
	addr, _ := netip.ParseAddrPort(p.Addr().String())
	return addr
}

// Sockets serves [transport.SocketOwner].
func (p *Port) Sockets() []syscall.Conn {
	if socket, ok := p.Listener.(syscall.Conn); ok {
		return []syscall.Conn{socket}
	}
	return nil
}

// Close closes the port and all its sockets. It may be called again.
func (p *Port) Close() error {
	p.Listener.Close()
	p.lobby.Close()
	return nil
}

// Shutdown closes the port, and waits until every receiver has been told.
func (p *Port) Shutdown() {
	p.Close()
	p.lobby.Wait()
}

// Invite is [lobby.Guest.Invite], for a socket from a [Port].
func (s *Socket) Invite(forwardedFor []netip.Addr) { s.guest.Invite(forwardedFor) }

// OnLeave is [lobby.Guest.OnLeave], for a socket from a [Port].
func (s *Socket) OnLeave(cancel func()) { s.guest.OnLeave(cancel) }

// Hold is [lobby.Guest.Hold], for a socket from a [Port].
func (s *Socket) Hold() { s.guest.Hold() }

// Release is [lobby.Guest.Release].
func (s *Socket) Release() { s.guest.Release() }

// Source tells a relay more than RemoteAddr can. The socket must be from a [Port].
func (c *Conn) Source() fair.Source { return c.socket.guest.Source() }

// Serve runs a [Conn] on a socket from a [Port], until it ends.
func (s *Socket) Serve(top io.ReadWriteCloser, accept transport.Acceptor) {
	s.guest.Serve(New(s, top), accept)
}

// Listen takes l over, and serves streams with no further layers. The logger may be nil.
func Listen(l net.Listener, logger *slog.Logger) transport.Listener {
	return listener{NewPort(l, logger)}
}

type listener struct{ port *Port }

func (l listener) Addr() netip.AddrPort { return l.port.AddrPort() }

func (l listener) Sockets() []syscall.Conn { return l.port.Sockets() }

func (l listener) Close() error { return l.port.Close() }

func (l listener) Serve(accept transport.Acceptor) error {
	defer l.port.Shutdown()
	for {
		conn, err := l.port.Accept()
		if err != nil {
			return err
		}
		go conn.(*Socket).Serve(conn, accept)
	}
}
