package modulecmd

import (
	"bytes"
	"context"
	"errors"
	"net"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/wgmux/wgmux/transport"
)

const (
	loopback = "127.0.0.1:0"
	patience = 5 * time.Second
)

var errLost = errors.New("a packet was lost")

// A subject is both ends of a transport.
type subject struct {
	candidate transport.Candidate
	listen    func(address string) (transport.Listener, error)
}

// An echo is a relay's flow that sends back what it gets.
type echo struct{ flow transport.Flow }

func (e echo) Deliver(packets [][]byte) { _ = e.flow.Send(packets) } // shows as loss
func (echo) Closed()                    {}

func (s subject) serveEcho() (transport.Listener, error) {
	l, err := s.listen(loopback)
	if err != nil {
		return nil, err
	}
	go func() {
		_ = l.Serve(func(flow transport.Flow, first [][]byte) transport.Receiver { // until it is closed
			e := echo{flow}
			e.Deliver(first)
			return e
		})
	}()
	return l, nil
}

// A client is a path to an echo.
type client struct {
	transport.ObfuscatedTransport
	ctx context.Context // ends with the path, for the same reason
}

func (s subject) dial(ctx context.Context, addr netip.AddrPort, deliver func([][]byte)) (client, error) {
	path, err := s.candidate.Dial(ctx, s.candidate.Dialer(addr, nil))
	if err != nil {
		return client{}, err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	go func() { cancel(path.Receive(deliver)) }()
	return client{path, ctx}, nil
}

// await returns the next value that c's path causes.
func await[T any](c client, values <-chan T) (v T, err error) {
	select {
	case v = <-values:
		return v, nil
	case <-c.ctx.Done():
		return v, context.Cause(c.ctx)
	case <-time.After(patience):
		return v, errLost
	}
}

// A tap stands between one client and a relay, and sees the datagrams.
type tap struct {
	conn    *net.UDPConn
	largest atomic.Int64
	last    atomic.Pointer[[]byte] // from the client
}

func newTap(relay netip.AddrPort) (*tap, error) {
	conn, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(netip.MustParseAddrPort(loopback)))
	if err != nil {
		return nil, err
	}
	_ = conn.SetReadBuffer(1 << 20) // the default nearly always does
	t := &tap{conn: conn}
	go func() {
		var client netip.AddrPort
		for buffer := make([]byte, 1<<16); ; {
			n, from, err := conn.ReadFromUDPAddrPort(buffer)
			if err != nil {
				return
			}
			t.largest.Store(max(t.largest.Load(), int64(n)))
			to := client
			if from != relay {
				client = from
				to = relay
				t.last.Store(new(bytes.Clone(buffer[:n])))
			}
			_, _ = conn.WriteToUDPAddrPort(buffer[:n], to) // shows as loss
		}
	}()
	return t, nil
}

func (t *tap) addr() netip.AddrPort { return t.conn.LocalAddr().(*net.UDPAddr).AddrPort() }
