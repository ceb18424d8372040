// Package uplink tells how a socket leaves the host, keeps it out of a tunnel on
// Windows and macOS, and fits TCP to a narrow path.
package uplink

import (
	"net"
	"net/netip"
)

// Source returns the local address of a connected socket.
func Source(conn net.Conn) netip.Addr {
	local, _ := netip.ParseAddrPort(conn.LocalAddr().String())
	return local.Addr().Unmap().WithZone("")
}

// SegmentSize returns TCP's largest for a path of that MTU to remote.
func SegmentSize(pathMTU int, remote netip.Addr) int {
	if remote.Unmap().Is4() {
		return pathMTU - 20 - 20
	}
	return pathMTU - 40 - 20
}
