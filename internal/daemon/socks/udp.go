package socks

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"

	"github.com/wgmux/wgmux/internal/wg/wgstack"
)

const (
	maxDatagram = 1<<16 - 1
	// datagramPrefix is two reserved bytes and a fragment's number.
	datagramPrefix = 3
	maxUDPHeader   = datagramPrefix + 1 + net.IPv6len + 2
)

// An association carries the datagrams of one client, for as long as its TCP connection lasts.
type association struct {
	server *server
	client *client
	local  *net.UDPConn
	inside wgstack.Socket
	from   netip.Addr
	port   atomic.Uint32 // the client's, or 0 until it sends
}

// associate takes datagrams only from the client's address, and from one port:
// the one that it states, or else the first that it uses.
func (s *server) associate(c *client, stated Target) {
	c.allowIdle(s.limits.idle)
	own := c.LocalAddr().(*net.TCPAddr)
	local, err := net.ListenUDP("udp", &net.UDPAddr{IP: own.IP, Zone: own.Zone})
	if err != nil {
		reply(c, replyFailure, nowhere)
		return
	}
	inside, err := s.ListenUDP()
	if err != nil {
		local.Close()
		reply(c, replyFailure, nowhere)
		return
	}
	a := &association{server: s, client: c, local: local, inside: inside, from: c.RemoteAddr().(*net.TCPAddr).AddrPort().Addr().Unmap()}
	// Behind a NAT, what a client states is not what arrives.
	if addr, _ := netip.ParseAddr(stated.Host); addr == a.from || addr.IsUnspecified() {
		a.port.Store(uint32(stated.Port))
	}
	ctx, cancel := context.WithCancel(c.ctx)
	var running sync.WaitGroup
	running.Go(func() { a.carryUp(ctx) })
	running.Go(a.carryDown)
	reply(c, replyOK, local.LocalAddr().(*net.UDPAddr).AddrPort())
	_, _ = io.Copy(io.Discard, c) // any end will do
	cancel()
	local.Close()
	inside.Close()
	running.Wait()
}

func (a *association) carryUp(ctx context.Context) {
	buffer := make([]byte, maxDatagram)
	for {
		n, from, err := a.local.ReadFromUDPAddrPort(buffer)
		if err != nil {
			return
		}
		to, data, err := parseDatagram(buffer[:n])
		if err != nil || from.Addr().Unmap() != a.from {
			continue
		}
		a.port.CompareAndSwap(0, uint32(from.Port()))
		if a.port.Load() != uint32(from.Port()) {
			continue
		}
		a.client.touch()
		if err := a.send(ctx, data, to); err != nil {
			a.server.log.Debug("a datagram is dropped") // the error may name its address
		}
	}
}

func (a *association) send(ctx context.Context, data []byte, to Target) error {
	ctx, cancel := context.WithTimeout(ctx, a.server.limits.dial)
	defer cancel()
	addrs, err := a.server.Resolve(ctx, to.Host)
	if err != nil {
		return err
	}
	return a.inside.Send(data, netip.AddrPortFrom(addrs[0], to.Port))
}

func (a *association) carryDown() {
	buffer := make([]byte, maxUDPHeader+maxDatagram)
	header := make([]byte, datagramPrefix, maxUDPHeader)
	for {
		n, from, err := a.inside.Receive(buffer[maxUDPHeader:])
		if err != nil {
			return
		}
		header = appendAddress(header[:datagramPrefix], from)
		datagram := buffer[maxUDPHeader-len(header) : maxUDPHeader+n]
		copy(datagram, header)
		a.client.touch()
		_, _ = a.local.WriteToUDPAddrPort(datagram, netip.AddrPortFrom(a.from, uint16(a.port.Load()))) // UDP may lose it
	}
}

// parseDatagram refuses fragments, as RFC 1928 allows.
func parseDatagram(datagram []byte) (Target, []byte, error) {
	if len(datagram) < datagramPrefix || datagram[datagramPrefix-1] != 0 {
		return Target{}, nil, errors.New("that is no whole datagram")
	}
	r := bytes.NewReader(datagram[datagramPrefix:])
	to, err := readTarget(r)
	return to, datagram[len(datagram)-r.Len():], err
}
