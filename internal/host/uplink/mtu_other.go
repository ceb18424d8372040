//go:build !linux

package uplink

import "net"

// MTU returns that of the interface which has a connected socket's address, or
// zero if it is unknown.
func MTU(conn net.Conn) int {
	source := net.IP(Source(conn).AsSlice())
	interfaces, _ := net.Interfaces()
	for _, i := range interfaces {
		addrs, _ := i.Addrs()
		for _, addr := range addrs {
			if prefix, ok := addr.(*net.IPNet); ok && prefix.IP.Equal(source) {
				return max(i.MTU, 0)
			}
		}
	}
	return 0
}
