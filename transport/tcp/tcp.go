// Package tcp carries WireGuard in a TCP connection, framed as Mullvad's
// udp-over-tcp is: each packet follows its length as a 16-bit big-endian integer.
//
// It gets through where UDP is blocked, and hides nothing: WireGuard's
// messages can be read in the stream. Package ws looks like HTTPS.
package tcp

import (
	"context"
	"log/slog"

	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/internal/carrier/stream"
	"github.com/wgmux/wgmux/transport"
)

// Candidate returns a candidate that connects to a "host:port" address.
func Candidate(address string) transport.Candidate {
	return transport.Candidate{
		Name:     "tcp://" + address,
		Address:  address,
		Protocol: firewall.TCP,
		Overhead: stream.Overhead,
		Dial:     dial,
	}
}

func dial(ctx context.Context, d transport.Dialer) (transport.ObfuscatedTransport, error) {
	conn, err := d.Dial(ctx)
	if err != nil {
		return nil, err
	}
	return stream.Client(conn, d.Endpoint, stream.Overhead), nil
}

// ListenOptions configure a listener. All may be left out.
type ListenOptions struct {
	// Logger, if set, takes messages. None names a client.
	Logger *slog.Logger
}

// Listen listens on a "host:port" address, where the host may be empty.
func Listen(address string, o ListenOptions) (transport.Listener, error) {
	l, err := stream.ListenTCP(address)
	if err != nil {
		return nil, err
	}
	return stream.Listen(l, o.Logger), nil
}
