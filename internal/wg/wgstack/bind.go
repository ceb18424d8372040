package wgstack

import (
	"net"
	"net/netip"
	"sync/atomic"

	"golang.zx2c4.com/wireguard/conn"
)

// A loopbackBind is an ordinary UDP Bind, but unlike the stock one it does not
// listen on every interface.
type loopbackBind struct{ udp atomic.Pointer[net.UDPConn] }

// Addr returns the address of the open Bind.
func (b *loopbackBind) Addr() string { return b.udp.Load().LocalAddr().String() }

// Open serves [conn.Bind].
func (b *loopbackBind) Open(port uint16) ([]conn.ReceiveFunc, uint16, error) {
	udp, err := net.ListenUDP("udp4", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1), Port: int(port)})
	if err != nil {
		return nil, 0, err
	}
	_ = udp.SetReadBuffer(4 << 20) // a smaller one costs only speed
	b.udp.Store(udp)
	receive := func(packets [][]byte, sizes []int, sources []conn.Endpoint) (int, error) {
		n, from, err := udp.ReadFromUDPAddrPort(packets[0])
		sizes[0] = n
		sources[0] = &conn.StdNetEndpoint{AddrPort: from}
		return 1, err
	}
	return []conn.ReceiveFunc{receive}, uint16(udp.LocalAddr().(*net.UDPAddr).Port), nil
}

// Close serves [conn.Bind].
func (b *loopbackBind) Close() error {
	if udp := b.udp.Load(); udp != nil {
		udp.Close()
	}
	return nil
}

// Send serves [conn.Bind].
func (b *loopbackBind) Send(packets [][]byte, to conn.Endpoint) error {
	for _, p := range packets {
		if _, err := b.udp.Load().WriteToUDPAddrPort(p, to.(*conn.StdNetEndpoint).AddrPort); err != nil {
			return err
		}
	}
	return nil
}

// ParseEndpoint serves [conn.Bind].
func (*loopbackBind) ParseEndpoint(s string) (conn.Endpoint, error) {
	addr, err := netip.ParseAddrPort(s)
	return &conn.StdNetEndpoint{AddrPort: addr}, err
}

// SetMark serves [conn.Bind]; loopback needs no mark.
func (*loopbackBind) SetMark(uint32) error { return nil }

// BatchSize serves [conn.Bind].
func (*loopbackBind) BatchSize() int { return 1 }
