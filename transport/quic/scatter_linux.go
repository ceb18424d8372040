package quic

import (
	"encoding/binary"
	"net"

	"golang.org/x/net/ipv4"
	"golang.org/x/sys/unix"
)

// A scatterer reads with GRO, which quic-go does not know, and hands it the
// packets of each run one by one. It has one reader.
type scatterer struct {
	udp     *net.UDPConn
	batches *ipv4.PacketConn
	runs    []ipv4.Message
	unread  []ipv4.Message // of runs
	offset  int            // in the first of those
}

func scatter(udp *net.UDPConn) readFunc {
	return (&scatterer{udp: udp, batches: ipv4.NewPacketConn(udp)}).read
}

// start waits for the first read, so that no other way of reading meets a run.
func (s *scatterer) start(like []ipv4.Message) {
	if raw, err := s.udp.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.SOL_UDP, unix.UDP_GRO, 1) })
	}
	for _, m := range like {
		s.runs = append(s.runs, ipv4.Message{Buffers: [][]byte{make([]byte, 1<<16)}, OOB: make([]byte, len(m.OOB))})
	}
}

func (s *scatterer) read(messages []ipv4.Message, flags int) (n int, err error) {
	if s.runs == nil {
		s.start(messages)
	}
	if len(s.unread) == 0 {
		count, err := s.batches.ReadBatch(s.runs, flags)
		if err != nil {
			return 0, err
		}
		s.unread = s.runs[:count]
	}
	for ; n < len(messages) && len(s.unread) > 0; n++ {
		run := &s.unread[0]
		m := &messages[n]
		packet := run.Buffers[0][s.offset:run.N]
		oob := run.OOB[:run.NN]
		if size := udpOption(oob, unix.UDP_GRO); len(size) == 4 {
			packet = packet[:min(len(packet), int(binary.NativeEndian.Uint32(size)))]
		}
		m.N = copy(m.Buffers[0], packet)
		m.NN = copy(m.OOB, oob)
		m.Addr = run.Addr
		s.offset += len(packet)
		if s.offset == run.N {
			s.unread = s.unread[1:]
			s.offset = 0
		}
	}
	return n, nil
}
