//go:build !linux && !darwin

package stream

import "net"

func newKernel(conn *net.TCPConn) kernel { return portable{conn} }
