package netlab

import (
	"encoding/binary"
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

func networkOrder(n uint16) uint16 {
	return binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, n))
}

// open leaves packets queued in the kernel, so no reader can lag behind Take.
func (r *Recorder) open() (err error) {
	r.socket, err = unix.Socket(unix.AF_PACKET, unix.SOCK_DGRAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, int(networkOrder(unix.ETH_P_ALL)))
	if err != nil {
		return err
	}
	r.t.Cleanup(func() { unix.Close(r.socket) })
	return unix.SetsockoptInt(r.socket, unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, 512<<20)
}

func (r *Recorder) drain() ([]Packet, error) {
	var packets []Packet
	for buffer := make([]byte, 256); ; {
		n, from, err := unix.Recvfrom(r.socket, buffer, 0)
		if errors.Is(err, unix.EAGAIN) {
			break
		} else if err != nil {
			return nil, err
		}
		link := from.(*unix.SockaddrLinklayer)
		if link.Pkttype == unix.PACKET_OUTGOING && link.Protocol != networkOrder(unix.ETH_P_ARP) &&
			r.wanted(link.Ifindex, link.Hatype == unix.ARPHRD_ETHER) {
			packets = append(packets, parsePacket(buffer[:n]))
		}
	}
	stats, err := unix.GetsockoptTpacketStats(r.socket, unix.SOL_PACKET, unix.PACKET_STATISTICS)
	if err == nil && stats.Drops > 0 {
		err = fmt.Errorf("the recorder missed %d packets: call Take more often", stats.Drops)
	}
	return packets, err
}
