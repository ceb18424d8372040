package socks

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/wgmux/wgmux/internal/config/usage"
	"github.com/wgmux/wgmux/internal/host/garbage"
	"github.com/wgmux/wgmux/internal/wg/wgstack"
)

// limits bound what clients can hold.
type limits struct {
	connections int
	request     time.Duration // to say what it wants
	dial        time.Duration // to look a name up and connect
	idle        time.Duration
	halfClosed  time.Duration // idle, once one side has ended
}

var defaultLimits = limits{connections: 4096, request: 10 * time.Second, dial: 15 * time.Second, idle: 15 * time.Minute, halfClosed: 2 * time.Minute}

// acceptPause is for a process that is out of descriptors.
const acceptPause = 100 * time.Millisecond

// A server is the local ports, and the stack behind them.
type server struct {
	*wgstack.Stack
	login  *login
	limits limits
	log    *slog.Logger

	ports   []port
	slots   chan struct{} // has one for each client
	stop    context.CancelFunc
	running sync.WaitGroup

	mu     sync.Mutex
	warned map[string]time.Time
}

type port struct {
	*net.TCPListener
	serve func(*client)
}

func newServer(login *login, l limits, log *slog.Logger) *server {
	return &server{login: login, limits: l, log: log, slots: make(chan struct{}, l.connections), warned: map[string]time.Time{}}
}

// listen opens all the ports, or none.
func (s *server) listen(proxy netip.AddrPort, forwards []Forward) error {
	if err := s.open("listen", proxy, s.serveProxy); err != nil {
		return err
	}
	for _, f := range forwards {
		if err := s.open("forward", f.Local, func(c *client) { s.serveForward(c, f.Remote) }); err != nil {
			return err
		}
	}
	return nil
}

func (s *server) open(setting string, at netip.AddrPort, serve func(*client)) error {
	network := "tcp"
	if at.Addr().Is4() {
		network = "tcp4" // or 0.0.0.0 would take IPv6 too
	}
	listener, err := net.ListenTCP(network, net.TCPAddrFromAddrPort(at))
	if err != nil {
		s.closePorts()
		return usage.Failed(setting, "%w; choose another address or port", err)
	}
	s.ports = append(s.ports, port{listener, serve})
	return nil
}

func (s *server) closePorts() {
	for _, p := range s.ports {
		p.Close()
	}
}

func (s *server) start(ctx context.Context, stack *wgstack.Stack) {
	s.Stack = stack
	ctx, s.stop = context.WithCancel(ctx)
	s.running.Go(func() { garbage.FreeAtRest(ctx) })
	for _, p := range s.ports {
		s.running.Go(func() { s.accept(ctx, p) })
	}
}

// Close ends every connection, and then the tunnel.
func (s *server) Close() {
	s.closePorts()
	s.stop()
	s.running.Wait()
	s.Stack.Close()
}

func (s *server) accept(ctx context.Context, p port) {
	for {
		conn, err := p.AcceptTCP()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			s.warn("cannot take a connection: " + err.Error())
			time.Sleep(acceptPause)
			continue
		}
		select {
		case s.slots <- struct{}{}:
			s.running.Go(func() {
				c := newClient(ctx, conn, s.limits.request)
				p.serve(c)
				c.finish()
				<-s.slots
			})
		default:
			s.warn("too many connections at once; refusing new ones")
			conn.Close()
		}
	}
}

// warn logs each text once a minute at most. No text may come from a client.
func (s *server) warn(text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.warned[text]) > time.Minute {
		s.warned[text] = time.Now()
		s.log.Warn(text)
	}
}

// serveProxy tells the protocols apart by their first byte.
func (s *server) serveProxy(c *client) {
	first, err := c.reader.Peek(1)
	switch {
	case err != nil:
	case first[0] == version5:
		s.serveSOCKS(c)
	case first[0] == version4:
		s.warn("a program speaks SOCKS4; set it to SOCKS5")
		_, _ = c.Write(refusal4) // it ends either way
	default:
		s.serveHTTP(c)
	}
}

func (s *server) serveForward(c *client, to Target) {
	c.allowIdle(s.limits.idle)
	remote, err := s.dial(c.ctx, to)
	if err != nil {
		s.warn("cannot forward to " + to.String() + ": " + err.Error())
		c.abort()
		return
	}
	s.splice(c, c, remote)
}

func (s *server) dial(ctx context.Context, to Target) (*wgstack.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, s.limits.dial)
	defer cancel()
	remote, err := s.Dial(ctx, to.Host, to.Port)
	if err != nil {
		s.log.Debug("a connection has failed", "error", err)
	}
	return remote, err
}
