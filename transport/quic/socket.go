package quic

import (
	"errors"
	"net"
	"sync/atomic"
	"syscall"

	"golang.org/x/net/ipv4"

	"github.com/wgmux/wgmux/internal/carrier/udpio"
	"github.com/wgmux/wgmux/internal/host/errno"
)

// A quietSocket keeps quic-go from printing a warning where the system allows
// less buffer than it wants, which is most places without root.
//
// quic-go sets the read buffer and then the write buffer, and checks the
// results only if it can get at the descriptor. So that is withheld until then.
type quietSocket struct {
	*net.UDPConn
	sized atomic.Bool
}

func (s *quietSocket) SetReadBuffer(bytes int) error {
	_ = s.UDPConn.SetReadBuffer(bytes)
	return nil
}

func (s *quietSocket) SetWriteBuffer(bytes int) error {
	_ = s.UDPConn.SetWriteBuffer(bytes)
	forceBuffers(s.UDPConn, bytes)
	s.sized.Store(true)
	return nil
}

func (s *quietSocket) SyscallConn() (syscall.RawConn, error) {
	if !s.sized.Load() {
		return nil, errors.New("quic-go asked for the socket before it set the buffers")
	}
	return s.UDPConn.SyscallConn()
}

// A writeFunc is a socket's WriteMsgUDP.
type writeFunc func(p, oob []byte, to *net.UDPAddr) (n, oobn int, err error)

// A readFunc is a socket's ReadBatch.
type readFunc func(messages []ipv4.Message, flags int) (int, error)

// A listeningSocket is a relay's.
type listeningSocket struct {
	quietSocket
	read     readFunc
	gathered writeFunc
}

func newListeningSocket(udp *net.UDPConn) *listeningSocket {
	return &listeningSocket{quietSocket{UDPConn: udp}, scatter(udp), gather(writer(udp))}
}

func (s *listeningSocket) ReadBatch(messages []ipv4.Message, flags int) (int, error) {
	return s.read(messages, flags)
}

func (s *listeningSocket) WriteMsgUDP(p, oob []byte, to *net.UDPAddr) (n, oobn int, err error) {
	return s.gathered(p, oob, to)
}

// A connectedSocket lets quic-go use a connected socket, with batches and GSO.
// Such a socket takes no destination, and reports ICMP errors.
type connectedSocket struct {
	quietSocket
	read     readFunc
	direct   writeFunc
	gathered writeFunc
	icmp     udpio.ICMPFilter
}

func newConnectedSocket(udp *net.UDPConn) *connectedSocket {
	s := &connectedSocket{quietSocket: quietSocket{UDPConn: udp}, read: scatter(udp), direct: writer(udp)}
	s.gathered = gather(s.write)
	return s
}

// retryRead always skips "too big", the usual answer to a probe for the path's MTU.
func (s *connectedSocket) retryRead(err error) bool {
	return errno.Is(err, syscall.EMSGSIZE) || s.icmp.RetryRead(err)
}

func (s *connectedSocket) ReadBatch(messages []ipv4.Message, flags int) (int, error) {
	for {
		if n, err := s.read(messages, flags); !s.retryRead(err) {
			return n, err
		}
	}
}

func (s *connectedSocket) ReadFrom(p []byte) (int, net.Addr, error) {
	for {
		if n, from, err := s.UDPConn.ReadFrom(p); !s.retryRead(err) {
			return n, from, err
		}
	}
}

func (s *connectedSocket) WriteMsgUDP(p, oob []byte, to *net.UDPAddr) (n, oobn int, err error) {
	return s.gathered(p, oob, to)
}

func (s *connectedSocket) write(p, oob []byte, _ *net.UDPAddr) (n, oobn int, err error) {
	n, oobn, err = s.direct(p, oob, nil)
	if s.icmp.RetryWrite(err) {
		n, oobn, err = s.direct(p, oob, nil)
	}
	if s.onlyLost(err) {
		return len(p), len(oob), nil
	}
	return n, oobn, err
}

func (s *connectedSocket) WriteTo(p []byte, _ net.Addr) (int, error) {
	n, err := s.Write(p)
	if s.icmp.RetryWrite(err) {
		n, err = s.Write(p)
	}
	if s.onlyLost(err) {
		return len(p), nil
	}
	return n, err
}

// onlyLost reports whether a write's last error costs its packet, and not the path.
func (s *connectedSocket) onlyLost(err error) bool {
	if errno.Is(err, syscall.EMSGSIZE) {
		return true
	}
	return s.icmp.RetryWrite(err) && !udpio.NoRoute(s.UDPConn, err)
}
