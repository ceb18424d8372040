//go:build !linux || plainudp

package quic

import (
	"net"

	"golang.org/x/net/ipv4"
)

// Only Linux has GSO and GRO.

func writer(udp *net.UDPConn) writeFunc { return udp.WriteMsgUDP }

func gather(write writeFunc) writeFunc { return write }

func scatter(udp *net.UDPConn) readFunc { return ipv4.NewPacketConn(udp).ReadBatch }
