//go:build !linux || plainudp

package udpio

import (
	"errors"
	"net"
	"syscall"

	"github.com/wgmux/wgmux/internal/host/errno"
)

// A Conn is a UDP socket.
type Conn struct {
	udp  *net.UDPConn
	icmp ICMPFilter
}

// New takes udp over, also when it fails.
func New(udp *net.UDPConn) (*Conn, error) {
	// Smaller buffers cost only speed.
	_ = udp.SetReadBuffer(socketBuffer)
	_ = udp.SetWriteBuffer(socketBuffer)
	return &Conn{udp: udp}, nil
}

// Receive calls deliver with each datagram, up to the first error.
func (c *Conn) Receive(deliver func(from Peer, packets [][]byte)) error {
	buffer, packets := make([]byte, maxDatagram), make([][]byte, 1)
	for {
		n, from, err := c.udp.ReadFromUDPAddrPort(buffer)
		if errno.Is(err, syscall.EMSGSIZE) || c.icmp.RetryRead(err) {
			continue
		}
		if err != nil {
			return err
		}
		packets[0] = buffer[:n:n]
		deliver(Peer{Addr: unmap(from)}, packets)
	}
}

// Send writes packets, and returns how many of them it dropped.
func (c *Conn) Send(to Peer, packets [][]byte) (dropped int, err error) {
	for i, p := range packets {
		err = c.write(to, p)
		if c.icmp.RetryWrite(err) {
			err = c.write(to, p)
		}
		switch {
		case err == nil:
		case errno.Is(err, syscall.ENOBUFS), errno.Is(err, syscall.EMSGSIZE):
			dropped++
		case c.icmp.RetryWrite(err) && !NoRoute(c.udp, err):
			dropped++
		default:
			return dropped + len(packets) - i, err
		}
	}
	return dropped, nil
}

func (c *Conn) write(to Peer, p []byte) (err error) {
	if to.Addr.IsValid() {
		_, err = c.udp.WriteToUDPAddrPort(p, to.Addr)
	} else {
		_, err = c.udp.Write(p)
	}
	return err
}

// ListenGroup opens one socket, since only Linux spreads peers over several.
func ListenGroup(address string, _ int) ([]*Conn, error) {
	conn, err := Listen(address)
	if err != nil {
		return nil, err
	}
	return []*Conn{conn}, nil
}

// A Pool reads many sockets with few goroutines, but only on Linux.
type Pool struct{}

// Add fails, so the caller must call Receive.
func (*Pool) Add(*Conn, func(Peer, [][]byte), func(error)) error { return errors.ErrUnsupported }

// Close does nothing.
func (*Pool) Close() {}

func (*Conn) leavePool(error) {}
