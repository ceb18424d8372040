package resolve

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/internal/host/errno"
	"github.com/wgmux/wgmux/transport"
)

const resendAfter = time.Second

// listen is a [listenFunc]. It asks over UDP, and after a truncated reply over
// TCP as well: that reply may be forged, and TCP blocked.
func (r *Resolver) listen(ctx context.Context, server netip.AddrPort, q query, report func([]netip.Addr, error)) {
	server = netip.AddrPortFrom(server.Addr().Unmap(), server.Port())
	exchange := func(protocol firewall.Protocol, talk func(net.Conn, []byte) error) {
		err := r.exchange(ctx, firewall.Endpoint{Addr: server, Protocol: protocol}, q, talk)
		if err != nil && ctx.Err() == nil {
			report(nil, err)
		}
	}
	var tcp sync.WaitGroup
	defer tcp.Wait()
	askOverTCP := sync.OnceFunc(func() {
		tcp.Go(func() {
			exchange(firewall.TCP, func(conn net.Conn, request []byte) error {
				addrs, err := overTCP(conn, q, request)
				if err == nil {
					report(addrs, nil)
				}
				return err
			})
		})
	})
	exchange(firewall.UDP, func(conn net.Conn, request []byte) error {
		return overUDP(conn, q, request, func(addrs []netip.Addr, err error) {
			if errors.Is(err, errTruncated) {
				askOverTCP()
			} else {
				report(addrs, err)
			}
		})
	})
}

// exchange gives talk a socket, which closes when ctx ends, and the packed query.
func (r *Resolver) exchange(ctx context.Context, to firewall.Endpoint, q query, talk func(net.Conn, []byte) error) error {
	request, err := q.pack()
	if err != nil {
		return err
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := r.gate.allow(to); err != nil {
		return err
	}
	conn, err := transport.Dialer{Endpoint: to, Bypass: r.bypass}.Dial(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	return talk(conn, request)
}

// overUDP repeats the request until a reply comes, and reports every reply until
// the socket fails or closes.
func overUDP(conn net.Conn, q query, request []byte, report func([]netip.Addr, error)) error {
	reply := make([]byte, 4096)
	for {
		if _, err := conn.Write(request); err != nil {
			return err
		}
		if err := conn.SetReadDeadline(time.Now().Add(resendAfter)); err != nil {
			return err
		}
		for {
			n, err := conn.Read(reply)
			if errors.Is(err, os.ErrDeadlineExceeded) {
				break
			}
			if err != nil && !errno.Is(err, syscall.EMSGSIZE) { // as Windows says of a datagram that it has cut
				return err
			}
			addrs, err := q.read(reply[:n])
			if errors.Is(err, errUnrelated) {
				continue
			}
			report(addrs, err)
			if err := conn.SetReadDeadline(time.Time{}); err != nil {
				return err
			}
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
