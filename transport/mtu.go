package transport

import (
	"cmp"
	"net/netip"

	"github.com/wgmux/wgmux/internal/wg/wire"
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

// MaxPacket returns the size of the largest WireGuard packet that c carries
// whole over a path of pathMTU bytes, where zero means [DefaultPathMTU]. A host
// name counts as IPv6.
func (c Candidate) MaxPacket(pathMTU int) int {
	header := ipv6Header
	if addr, err := netip.ParseAddrPort(c.Address); err == nil && addr.Addr().Unmap().Is4() {
		header = ipv4Header
	}
	return cmp.Or(pathMTU, DefaultPathMTU) - header - udpHeader - c.Overhead
}

// MTU returns the MTU for a WireGuard interface that uses c over a path of
// pathMTU bytes, as in [Candidate.MaxPacket].
func (c Candidate) MTU(pathMTU int) int {
	room := c.MaxPacket(pathMTU) - wire.KeepaliveSize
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
