//go:build !plainudp

package udpio

import (
	"encoding/binary"
	"net/netip"
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/wgmux/wgmux/internal/edition"
)

const (
	// Buffers further on grow to hold what one read brings.
	slots = 32 / edition.Slower
	// The excess keeps the slots' first bytes out of each other's cache sets.
	slotSize = maxDatagram + 1 + 192
)

// An inbox is what one recvmmsg fills. A socket borrows one only while it has
// datagrams, so ten thousand idle sockets hold none.
type inbox struct {
	messages [slots]mmsghdr
	vectors  [slots]unix.Iovec
	names    [slots]sockaddr
	extras   [slots]ancillary
	packets  [][]byte
	memory   []byte
}

var inboxes = sync.Pool{New: func() any {
	in := &inbox{memory: make([]byte, slots*slotSize)}
	for i := range in.messages {
		in.vectors[i].Base = &in.memory[i*slotSize]
		in.vectors[i].SetLen(maxDatagram)
		m := &in.messages[i]
		m.Name, m.Control, m.Iov = &in.names[i][0], &in.extras[i].bytes()[0], &in.vectors[i]
		m.SetIovlen(1)
		in.rearm(i)
	}
	return in
}}

// rearm restores the lengths that the kernel overwrites.
func (in *inbox) rearm(i int) {
	in.messages[i].Namelen = uint32(len(in.names[i]))
	in.messages[i].SetControllen(len(in.extras[i].bytes()))
}

// Receive calls deliver with each run of datagrams from one peer, up to the
// first error. They may be changed, and are valid until deliver returns.
func (c *Conn) Receive(deliver func(from Peer, packets [][]byte)) error {
	var (
		in    *inbox
		n     int
		errno syscall.Errno
	)
	read := func(fd uintptr) bool {
		in = inboxes.Get().(*inbox)
		if n, errno = mmsg(unix.SYS_RECVMMSG, fd, in.messages[:]); errno != 0 {
			inboxes.Put(in)
		}
		return errno != unix.EAGAIN
	}
	for {
		if err := c.raw.Read(read); err != nil {
			return err
		}
		switch errno {
		case 0:
			in.deliver(n, deliver)
			inboxes.Put(in)
		case unix.EMSGSIZE: // the kernel has learnt a smaller path MTU, and will fragment
		default:
			return os.NewSyscallError("receive", errno)
		}
	}
}

func (in *inbox) deliver(n int, deliver func(Peer, [][]byte)) {
	var run Peer
	packets := in.packets[:0]
	for i := range n {
		m := &in.messages[i]
		from := in.names[i].peer()
		var segment int
		segment, from.local = parseAncillary(in.extras[i].bytes()[:m.Controllen])
		in.rearm(i)
		if from != run && len(packets) > 0 {
			deliver(run, packets)
			packets = packets[:0]
		}
		run = from
		data := in.memory[i*slotSize:][:m.length]
		for segment > 0 && len(data) > segment {
			packets = append(packets, data[:segment:segment])
			data = data[segment:]
		}
		packets = append(packets, data[:len(data):len(data)])
	}
	in.packets = packets
	deliver(run, packets)
}

// parseAncillary returns GRO's segment size and the address contacted, if given.
func parseAncillary(b []byte) (segment int, local netip.Addr) {
	for len(b) >= unix.SizeofCmsghdr {
		header, data, rest, err := unix.ParseOneSocketControlMessage(b)
		switch {
		case err != nil:
			return segment, local
		case header.Level == unix.SOL_UDP && header.Type == unix.UDP_GRO && len(data) >= 4:
			segment = int(binary.NativeEndian.Uint32(data))
		case header.Level == unix.SOL_IP && header.Type == unix.IP_PKTINFO && len(data) >= unix.SizeofInet4Pktinfo:
			local = netip.AddrFrom4([4]byte(data[4:]))
		case header.Level == unix.SOL_IPV6 && header.Type == unix.IPV6_PKTINFO && len(data) >= unix.SizeofInet6Pktinfo:
			local = netip.AddrFrom16([16]byte(data))
		}
		b = rest
	}
	return segment, local
}
