//go:build !plainudp

package udpio

import (
	"encoding/binary"
	"os"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	maxSegments = 64                   // UDP_MAX_SEGMENTS before Linux 6.9
	maxPayload  = maxDatagram - 40 - 8 // less an IPv6 and a UDP header
	maxVectors  = 4 * maxSegments      // packets in one sendmmsg
)

// An outbox holds the arguments and results of one sendmmsg.
type outbox struct {
	messages [slots]mmsghdr
	counts   [slots]int // packets in each message
	extras   [slots]ancillary
	vectors  [maxVectors]unix.Iovec
	name     sockaddr

	filled, sent int
	errno        syscall.Errno
	write        func(fd uintptr) // made once, as a closure allocates
}

var outboxes = sync.Pool{New: func() any {
	out := new(outbox)
	out.write = func(fd uintptr) { out.sent, out.errno = mmsg(unix.SYS_SENDMMSG, fd, out.messages[:out.filled]) }
	return out
}}

// Send writes packets without waiting, and returns how many of them it
// dropped. It may run concurrently.
func (c *Conn) Send(to Peer, packets [][]byte) (dropped int, err error) {
	out := outboxes.Get().(*outbox)
	defer outboxes.Put(out)
	gso := c.gso.Load()
	retried := false // the first of packets
	for len(packets) > 0 {
		out.fill(to, c.ipv6, gso, packets)
		// Control, unlike Write, does not make senders queue for the socket.
		if err := c.raw.Control(out.write); err != nil {
			return dropped + len(packets), err
		}
		switch errno := out.errno; {
		case errno == 0:
			for _, count := range out.counts[:out.sent] {
				packets = packets[count:]
			}
			retried = false
		case errno == unix.EAGAIN || errno == unix.ENOBUFS:
			return dropped + len(packets), nil
		case out.counts[0] > 1 && (errno == unix.EIO || errno == unix.EINVAL || errno == unix.EMSGSIZE):
			// EIO is a device that cannot segment. The others are segments
			// above the MTU, which go through as fragments when sent singly.
			gso = false
			if errno == unix.EIO {
				c.gso.Store(false)
			}
		case c.icmp.RetryWrite(errno) && !retried:
			retried = true
		case errno == unix.EMSGSIZE || (c.icmp.RetryWrite(errno) && !NoRoute(c.udp, errno)):
			dropped += out.counts[0]
			packets = packets[out.counts[0]:]
			retried = false
		default:
			return dropped + len(packets), os.NewSyscallError("send", errno)
		}
	}
	return dropped, nil
}

// fill turns as many packets as fit into messages.
func (out *outbox) fill(to Peer, ipv6, gso bool, packets [][]byte) {
	packets = packets[:min(len(packets), maxVectors)]
	vectors := out.vectors[:0]
	for out.filled = 0; out.filled < slots && len(packets) > 0; out.filled++ {
		count := 1
		if gso {
			count = segments(packets)
		}
		first := len(vectors)
		vectors = gather(vectors, packets[:count])

		m := &out.messages[out.filled]
		*m = mmsghdr{}
		m.Iov = &vectors[first]
		m.SetIovlen(len(vectors) - first)
		if to.Addr.IsValid() {
			m.Name, m.Namelen = &out.name[0], out.name.set(to, ipv6)
		}
		extra := out.extras[out.filled].bytes()[:0]
		if count > 1 {
			extra = appendSegmentSize(extra, len(packets[0]))
		}
		if extra = appendSource(extra, to); len(extra) > 0 {
			m.Control = &extra[0]
			m.SetControllen(len(extra))
		}
		out.counts[out.filled], packets = count, packets[count:]
	}
}

// segments counts the leading packets that GSO can send as one: all of one
// size, except that the last may be shorter.
func segments(packets [][]byte) int {
	size, total := len(packets[0]), 0
	for i, p := range packets {
		total += len(p)
		if i > 0 && (i == maxSegments || total > maxPayload || len(p) > size || len(p) == 0 || len(packets[i-1]) < size) {
			return i
		}
	}
	return len(packets)
}

// gather appends vectors for packets. Neighbours in memory, as GRO leaves
// them, share one, which the kernel copies faster.
func gather(vectors []unix.Iovec, packets [][]byte) []unix.Iovec {
	var end uintptr
	for i, p := range packets {
		base := unsafe.SliceData(p)
		if i == 0 || uintptr(unsafe.Pointer(base)) != end {
			vectors = append(vectors, unix.Iovec{Base: base})
		}
		last := &vectors[len(vectors)-1]
		last.SetLen(int(last.Len) + len(p))
		end = uintptr(unsafe.Pointer(base)) + uintptr(len(p))
	}
	return vectors
}

func appendSegmentSize(b []byte, size int) []byte {
	b, data := appendAncillary(b, unix.SOL_UDP, unix.UDP_SEGMENT, 2)
	binary.NativeEndian.PutUint16(data, uint16(size))
	return b
}

func appendSource(b []byte, to Peer) []byte {
	var data []byte
	switch {
	case to.local.Is4():
		b, data = appendAncillary(b, unix.SOL_IP, unix.IP_PKTINFO, unix.SizeofInet4Pktinfo)
		*(*[4]byte)(data[4:]) = to.local.As4()
	case to.local.Is6():
		b, data = appendAncillary(b, unix.SOL_IPV6, unix.IPV6_PKTINFO, unix.SizeofInet6Pktinfo)
		*(*[16]byte)(data) = to.local.As16()
	}
	return b
}

// appendAncillary extends b by a control message, and returns its zeroed data.
func appendAncillary(b []byte, level, kind int32, size int) (extended, data []byte) {
	message := b[len(b):][:unix.CmsgSpace(size)]
	clear(message)
	header := (*unix.Cmsghdr)(unsafe.Pointer(&message[0]))
	header.Level, header.Type = level, kind
	header.SetLen(unix.CmsgLen(size))
	return b[:len(b)+len(message)], message[unix.CmsgLen(0):]
}
