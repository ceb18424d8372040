// Package quic carries WireGuard in HTTP/3 datagrams, as MASQUE's CONNECT-UDP
// (RFC 9298) does. Packets too large for a datagram cross in Mullvad's
// fragments. A listener shows a web site to anyone who lacks the token.
//
// A client's handshake has Chrome's limits and sizes, but Go's hello, which an
// observer can tell from a browser's.
package quic

import (
	"errors"
	"fmt"
	"net"
	"time"

	quicgo "github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"
)

const (
	pathPrefix = "/.well-known/masque/udp/"
	protocol   = "connect-udp"

	// There is no keepalive, since a fixed beat would mark the connection.
	// WireGuard gives up a session after three silent minutes.
	idleTimeout = 5 * time.Minute
	// How long Close lets a full socket hold up the goodbye.
	closeTimeout = 100 * time.Millisecond

	noError = quicgo.ApplicationErrorCode(http3.ErrCodeNoError)
)

// Sizes of QUIC packets, which are UDP payloads.
const (
	minPacket = 1200 // RFC 9000, 14.1
	// A connection starts with what fits any path of 1280 bytes, and quic-go
	// probes upwards until it is within discoverySlack of what the path takes.
	safePacket     = 1280 - ipv6Headers
	maxPacket      = 1452 // quic-go's limit, for either family
	discoverySlack = 21

	ipv4Headers = 20 + 8
	ipv6Headers = 40 + 8
	// packetOverhead is what quic-go reserves: flags, the longest connection ID, a tag.
	packetOverhead = 1 + 20 + 16
	// datagramOverhead is a quarter stream ID and a context ID.
	datagramOverhead = 1 + 1
)

// overhead also counts the 20 bytes of an IPv4 path that maxPacket leaves unused.
func overhead(ipv4 bool) int {
	n := packetOverhead + datagramOverhead + discoverySlack
	if ipv4 {
		n += ipv6Headers - ipv4Headers
	}
	return n
}

// packetSize returns the largest QUIC packet for a path to remote.
func packetSize(pathMTU int, remote net.Addr) int {
	headers := ipv6Headers
	if isIPv4(remote) {
		headers = ipv4Headers
	}
	return min(max(pathMTU-headers, minPacket), maxPacket)
}

func isIPv4(remote net.Addr) bool {
	udp, ok := remote.(*net.UDPAddr)
	return ok && udp.IP.To4() != nil
}

func newConfig(initialPacket int) *quicgo.Config {
	return &quicgo.Config{
		EnableDatagrams:   true,
		InitialPacketSize: uint16(initialPacket),
		MaxIdleTimeout:    idleTimeout,
		// Streams carry only headers and the site's requests.
		MaxIncomingStreams:             16,
		MaxIncomingUniStreams:          16,
		InitialStreamReceiveWindow:     64 << 10,
		MaxStreamReceiveWindow:         64 << 10,
		InitialConnectionReceiveWindow: 256 << 10,
		MaxConnectionReceiveWindow:     256 << 10,
	}
}

// explain says why a connection ended. Nearly all of quic-go's errors match
// net.ErrClosed, which here must mean that our own side closed.
func explain(err error) error {
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return fmt.Errorf("the socket failed: %w", op.Err) // without the addresses
	}
	if _, ok := errors.AsType[*quicgo.StatelessResetError](err); ok {
		return errors.New("the other end has forgotten the connection, as after a restart")
	}
	if _, ok := errors.AsType[*quicgo.IdleTimeoutError](err); ok {
		return errors.New("the other end was silent for too long: the path was idle, or is blocked")
	}
	if app, ok := errors.AsType[*quicgo.ApplicationError](err); ok && app.ErrorCode == noError {
		if !app.Remote {
			return net.ErrClosed
		}
		return errors.New("the other end closed the connection")
	}
	return fmt.Errorf("the connection failed: %.200q", err.Error()) // it may quote the peer
}
