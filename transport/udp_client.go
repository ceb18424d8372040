package transport

import (
	"context"
	"net"
	"net/netip"
	"sync/atomic"

	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/internal/carrier/udpio"
)

// CodecCandidate returns a candidate that sends what a codec makes of each
// packet over UDP, to a "host:port" address. The overhead is the most that the
// codec adds to a full-size data packet. [ListenCodec] is the other end.
func CodecCandidate(name, address string, overhead int, newCodec CodecMaker) Candidate {
	dial := func(ctx context.Context, d Dialer) (ObfuscatedTransport, error) {
		socket, err := d.Dial(ctx)
		if err != nil {
			return nil, err
		}
		c := &udpClient{endpoint: d.Endpoint, overhead: overhead}
		if c.conn, err = udpio.New(socket.(*net.UDPConn)); err != nil {
			return nil, err
		}
		if c.codec, err = newCodec(c); err != nil {
			c.conn.Close()
			return nil, err
		}
		return c, nil
	}
	return Candidate{Name: name, Address: address, Protocol: firewall.UDP, Overhead: overhead, Dial: dial}
}

// UDP returns a candidate that sends WireGuard as it is.
func UDP(address string) Candidate { return CodecCandidate("udp://"+address, address, 0, newPlain) }

type udpClient struct {
	udpFlow
	endpoint firewall.Endpoint
	overhead int
	failure  atomic.Pointer[error]
}

func (c *udpClient) Send(packets [][]byte) error {
	if err := c.send(packets); err != nil {
		return c.cause(err)
	}
	return nil
}

func (c *udpClient) Receive(deliver func([][]byte)) error {
	return c.cause(c.conn.Receive(c.decodeFor(deliver)))
}

// ReceiveIn is for a relay, which has too many sockets for a goroutine each.
func (c *udpClient) ReceiveIn(pool *udpio.Pool, deliver func([][]byte), ended func(error)) error {
	return pool.Add(c.conn, c.decodeFor(deliver), func(err error) { ended(c.cause(err)) })
}

func (c *udpClient) decodeFor(deliver func([][]byte)) func(udpio.Peer, [][]byte) {
	return func(_ udpio.Peer, datagrams [][]byte) {
		c.conn.IgnoreICMP() // the path has worked
		c.decode(datagrams, deliver)
	}
}

// cause prefers the codec's reason to the closed socket that followed it.
func (c *udpClient) cause(err error) error {
	if failure := c.failure.Load(); failure != nil {
		return *failure
	}
	return err
}

func (c *udpClient) Fail(err error) {
	c.failure.CompareAndSwap(nil, &err)
	c.conn.Close()
}

func (c *udpClient) Endpoint() firewall.Endpoint { return c.endpoint }

// LocalAddr is for a relay, whose WireGuard knows a client by it.
func (c *udpClient) LocalAddr() netip.AddrPort { return c.conn.LocalAddr() }

func (c *udpClient) Overhead() int { return c.overhead }

func (c *udpClient) Close() error {
	if c.shut() {
		c.conn.Close()
	}
	return nil
}
