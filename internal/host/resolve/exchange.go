package resolve

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"time"

	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/transport"
)

const resendAfter = time.Second

// ask puts one question to one server: over UDP, then over TCP if need be.
func (r *Resolver) ask(ctx context.Context, server netip.AddrPort, q query) ([]netip.Addr, error) {
	server = netip.AddrPortFrom(server.Addr().Unmap(), server.Port())
	addrs, err := r.exchange(ctx, firewall.Endpoint{Addr: server, Protocol: firewall.UDP}, q, overUDP)
	if errors.Is(err, errTruncated) {
		addrs, err = r.exchange(ctx, firewall.Endpoint{Addr: server, Protocol: firewall.TCP}, q, overTCP)
	}
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return addrs, err
}

func (r *Resolver) exchange(ctx context.Context, to firewall.Endpoint, q query, talk func(net.Conn, query, []byte) ([]netip.Addr, error)) ([]netip.Addr, error) {
	request, err := q.pack()
	if err != nil {
		return nil, err
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if err := r.gate.allow(to); err != nil {
		return nil, err
	}
	conn, err := transport.Dialer{Endpoint: to, Bypass: r.bypass}.Dial(ctx)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	return talk(conn, q, request)
}

func overUDP(conn net.Conn, q query, request []byte) ([]netip.Addr, error) {
	for reply := make([]byte, 4096); ; {
		if _, err := conn.Write(request); err != nil {
			return nil, err
		}
		err := conn.SetReadDeadline(time.Now().Add(resendAfter))
		for err == nil {
			var n int
			if n, err = conn.Read(reply); err == nil {
				if addrs, err := q.read(reply[:n]); !errors.Is(err, errUnrelated) {
					return addrs, err
				}
			}
		}
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return nil, err
		}
	}
}

func overTCP(conn net.Conn, q query, request []byte) ([]netip.Addr, error) {
	framed := binary.BigEndian.AppendUint16(nil, uint16(len(request)))
	framed = append(framed, request...)
	if _, err := conn.Write(framed); err != nil {
		return nil, err
	}
	var size uint16
	if err := binary.Read(conn, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	reply := make([]byte, size)
	if _, err := io.ReadFull(conn, reply); err != nil {
		return nil, err
	}
	return q.read(reply)
}
