package testenv

import (
	"errors"
	"fmt"
	"net"
	"os"
	"sync/atomic"
)

var portsTried atomic.Int32

// FreeAddress is free for UDP and TCP, and no other test gets it. Its port is
// below those that the system hands out, and those that init picks.
func FreeAddress() (address string, err error) {
	for range 100 {
		address = fmt.Sprint("127.0.0.1:", 2000+(os.Getpid()%60*100+int(portsTried.Add(1)))%6000)
		udp, udpErr := net.ListenPacket("udp", address)
		if udpErr == nil {
			udp.Close()
		}
		tcp, tcpErr := net.Listen("tcp", address)
		if tcpErr == nil {
			tcp.Close()
		}
		if err = errors.Join(udpErr, tcpErr); err == nil {
			break
		}
	}
	return address, err
}
