package wgstack

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"time"

	"gvisor.dev/gvisor/pkg/tcpip"
	"gvisor.dev/gvisor/pkg/tcpip/adapters/gonet"
	"gvisor.dev/gvisor/pkg/tcpip/network/ipv6"
	"gvisor.dev/gvisor/pkg/tcpip/transport/tcp"
	"gvisor.dev/gvisor/pkg/waiter"
)

// nextAddressAfter is how long an address is tried, if its name has more.
const nextAddressAfter = 4 * time.Second

// Why a host is not reached. No error names it, so that logs keep no history.
var (
	ErrNoDNS    = errors.New("the tunnel has no DNS server, so names are refused")
	ErrNoName   = errors.New("the tunnel's DNS server has no address for that name")
	ErrOutside  = errors.New("the tunnel does not lead to that address")
	ErrRefused  = errors.New("the host refuses the connection")
	ErrNoAnswer = errors.New("no answer through the tunnel")
)

// A Conn is a TCP connection through the tunnel.
type Conn struct {
	*gonet.TCPConn
	endpoint tcpip.Endpoint
}

// Abort resets the connection, so that the other end sees no orderly end.
func (c *Conn) Abort() { c.endpoint.Abort() }

// Dial connects to a name or an address.
func (s *Stack) Dial(ctx context.Context, host string, port uint16) (*Conn, error) {
	addrs, err := s.Resolve(ctx, host)
	if err != nil {
		return nil, err
	}
	last := len(addrs) - 1
	for _, addr := range addrs[:last] {
		limited, cancel := context.WithTimeout(ctx, nextAddressAfter)
		c, err := s.connect(limited, netip.AddrPortFrom(addr, port))
		cancel()
		if err == nil {
			return c, nil
		}
	}
	return s.connect(ctx, netip.AddrPortFrom(addrs[last], port))
}

// connect does without gonet's dial, which hides the endpoint and the kind of error.
func (s *Stack) connect(ctx context.Context, to netip.AddrPort) (*Conn, error) {
	if ctx.Err() != nil {
		return nil, ErrNoAnswer
	}
	queue := new(waiter.Queue)
	endpoint, err := s.ip.NewEndpoint(tcp.ProtocolNumber, familyOf(to.Addr()), queue)
	if err != nil {
		return nil, fmt.Errorf("opening a socket: %v", err)
	}
	entry, settled := waiter.NewChannelEntry(waiter.WritableEvents)
	queue.EventRegister(&entry)
	defer queue.EventUnregister(&entry)
	err = endpoint.Connect(fullAddress(to))
	if _, started := err.(*tcpip.ErrConnectStarted); started {
		select {
		case <-ctx.Done():
			endpoint.Close()
			return nil, ErrNoAnswer
		case <-settled:
			err = endpoint.LastError()
		}
	}
	if err == nil {
		return &Conn{TCPConn: gonet.NewTCPConn(queue, endpoint), endpoint: endpoint}, nil
	}
	endpoint.Close()
	if _, refused := err.(*tcpip.ErrConnectionRefused); refused {
		return nil, ErrRefused
	}
	return nil, errors.New(err.String())
}

// A Socket sends and receives UDP through the tunnel, in both families.
type Socket struct{ udp *gonet.UDPConn }

// ListenUDP returns a socket on a random port.
func (s *Stack) ListenUDP() (Socket, error) {
	udp, err := gonet.DialUDP(s.ip, &tcpip.FullAddress{}, nil, ipv6.ProtocolNumber)
	return Socket{udp}, err
}

// Send sends one datagram.
func (s Socket) Send(data []byte, to netip.AddrPort) error {
	ip := to.Addr().As16()
	_, err := s.udp.WriteTo(data, &net.UDPAddr{IP: ip[:], Port: int(to.Port())})
	return err
}

// Receive waits for one datagram, or for Close.
func (s Socket) Receive(buffer []byte) (int, netip.AddrPort, error) {
	n, source, err := s.udp.ReadFrom(buffer)
	if err != nil {
		return 0, netip.AddrPort{}, err
	}
	from := source.(*net.UDPAddr).AddrPort()
	return n, netip.AddrPortFrom(from.Addr().Unmap(), from.Port()), nil
}

// Close frees the port.
func (s Socket) Close() { s.udp.Close() }
