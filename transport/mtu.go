package transport

import (
	"net/netip"

	"github.com/wgmux/wgmux/internal/wire"
)

// DefaultPathMTU is Ethernet's.
const DefaultPathMTU = 1500

const (
	ipv4Header = 20
	ipv6Header = 40
	udpHeader  = 8
	// stockMTU is WireGuard's default: what a 1500-byte path leaves on IPv6.
	stockMTU = DefaultPathMTU - ipv6Header - udpHeader - wire.KeepaliveSize
)

// MTU returns the largest MTU for a WireGuard interface whose packets c
// carries whole over a path of pathMTU bytes. A host name counts as IPv6.
func (c Candidate) MTU(pathMTU int) int {
	room := pathMTU - ipv6Header - udpHeader - wire.KeepaliveSize - c.Overhead
	if addr, err := netip.ParseAddrPort(c.Address); err == nil && addr.Addr().Unmap().Is4() {
		room += ipv6Header - ipv4Header
	}
	// The server pads each packet to a multiple of 16, up to its own MTU. So
	// below the stock MTU, only such a multiple keeps its replies in bounds.
	padded := room &^ 15
	switch {
	case room < stockMTU:
		return padded
	case pathMTU <= DefaultPathMTU:
		return stockMTU
	default:
		return max(padded, stockMTU)
	}
}
