package water

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"syscall"

	"github.com/wgmux/wgmux/internal/carrier/fair"
	"github.com/wgmux/wgmux/internal/carrier/stream"
	"github.com/wgmux/wgmux/internal/wg/wire"
	"github.com/wgmux/wgmux/transport"
)

var errCrowded = errors.New("too many strangers are connecting")

// NewListener takes inner over, unless it fails, and passes its connections
// through the module. For config see [Module.Candidate], and for the
// connections [Dialer].
//
// Accept does not wait for the module's handshake, whose failure shows in Read
// and Write. A connection is a stranger's until it is first written to.
// Strangers get instances at a limited rate, and lose them to newer ones when
// there are many; so write only to clients that have proved themselves.
func (m *Module) NewListener(inner net.Listener, config []byte) (net.Listener, error) {
	r, err := m.server(config)
	if err != nil {
		return nil, err
	}
	return &listener{Listener: inner, role: r}, nil
}

func (m *Module) server(config []byte) (role, error) {
	r, err := m.role("server", config, exportAccept)
	if err != nil {
		return role{}, err
	}
	return r, r.checkConfig()
}

type listener struct {
	net.Listener
	role   role
	abrupt bool
	gate   gate
}

func (l *listener) Accept() (net.Conn, error) {
	socket, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	c := newConn(context.Background(), l.abrupt)
	c.socket = stream.NewSocket(socket) // which keeps the kernel's queue short
	c.ticket = l.gate.enqueue(fair.FromRemote(socket.RemoteAddr()), func() { c.abort(errCrowded) })
	go (&guest{role: l.role, conn: c}).run(nil)
	return c, nil
}

// Listen serves WireGuard through the module on a "host:port" address, where
// the host may be empty. For config see [Module.Candidate].
func (m *Module) Listen(address string, config []byte) (transport.Listener, error) {
	r, err := m.server(config)
	if err != nil {
		return nil, err
	}
	inner, err := stream.ListenTCP(address)
	if err != nil {
		return nil, err
	}
	return relayListener{stream.NewPort(&listener{Listener: inner, role: r, abrupt: true}, m.logger), inner.(syscall.Conn)}, nil
}

type relayListener struct {
	port   *stream.Port
	socket syscall.Conn
}

func (l relayListener) Addr() netip.AddrPort { return l.port.AddrPort() }

func (l relayListener) Sockets() []syscall.Conn { return []syscall.Conn{l.socket} }

func (l relayListener) Close() error { return l.port.Close() }

func (l relayListener) Serve(accept transport.Acceptor) error {
	defer l.port.Shutdown()
	for {
		accepted, err := l.port.Accept()
		if err != nil {
			return err
		}
		socket := accepted.(*stream.Socket)
		f := &flow{ticket: socket.Conn.(*conn).ticket}
		go socket.Serve(socket, func(inner transport.Flow, first [][]byte) transport.Receiver {
			if f.Conn == nil {
				f.Conn = inner.(*stream.Conn)
			}
			return accept(f, first)
		})
	}
}

// A flow is a stranger's until WireGuard has something for it. Being accepted
// is not enough, as a relay accepts what merely looks like WireGuard.
type flow struct {
	*stream.Conn
	ticket *ticket
}

func (f *flow) Send(packets [][]byte) error {
	// Under load, WireGuard sends cookies to strangers.
	if len(packets) > 0 && wire.Classify(packets[0]) != wire.Cookie {
		f.ticket.markKnown()
	}
	return f.Conn.Send(packets)
}
