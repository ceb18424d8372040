//go:build !plainudp

package quic

import (
	"encoding/binary"
	"net"
	"runtime"

	"golang.org/x/net/ipv4"
	"golang.org/x/sys/unix"

	"github.com/wgmux/wgmux/internal/carrier/udpio"
)

// yieldAfter is how many packets are read before the goroutines further on get a
// turn. Left to read on, this one would overflow quic-go's queue of 128 datagrams.
// Only a peer's bursts count: a crowd has a queue each, and must not starve the reader.
const yieldAfter = 64

// A scatterer reads with GRO, which quic-go does not know, and hands it the
// packets of each run one by one. It has one reader.
type scatterer struct {
	udp    *net.UDPConn
	runs   *udpio.MessageReader
	unread []udpio.Message
	last   *net.UDPAddr
	handed int // since the last yield
}

func scatter(udp *net.UDPConn) readFunc { return (&scatterer{udp: udp}).read }

func (s *scatterer) read(messages []ipv4.Message, _ int) (n int, err error) {
	if s.runs == nil { // not sooner, so that no other way of reading meets a run
		s.runs = udpio.NewMessageReader(s.udp, len(messages))
	}
	if s.handed >= yieldAfter {
		s.handed = 0
		runtime.Gosched()
	}
	if len(s.unread) == 0 {
		s.unread, err = s.runs.Read()
	}
	for ; n < len(messages) && len(s.unread) > 0; n++ {
		run := &s.unread[0]
		m := &messages[n]
		packet := run.Data
		if size := udpOption(run.OOB, unix.UDP_GRO); len(size) == 4 {
			packet = packet[:min(len(packet), int(binary.NativeEndian.Uint32(size)))]
		}
		m.N = copy(m.Buffers[0], packet)
		m.NN = copy(m.OOB, run.OOB)
		m.Addr = run.From
		if run.From == s.last {
			s.handed++
		}
		s.last = run.From
		run.Data = run.Data[len(packet):]
		if len(run.Data) == 0 {
			s.unread = s.unread[1:]
		}
	}
	return n, err
}
