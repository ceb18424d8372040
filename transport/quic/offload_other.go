//go:build !linux

package quic

import (
	"net"

	"golang.org/x/net/ipv4"
)

// Only Linux has GSO and GRO.

func gather(write writeFunc) writeFunc { return write }

func scatter(udp *net.UDPConn) readFunc { return ipv4.NewPacketConn(udp).ReadBatch }
