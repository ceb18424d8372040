//go:build !plainudp

package udpio

import (
	"encoding/binary"
	"net/netip"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// Receive calls deliver with each run of datagrams from one peer, up to the
// first error. They may be changed, and are valid until deliver returns.
func (c *Conn) Receive(deliver func(from Peer, packets [][]byte)) error {
	r := reader{want: fewSlots}
	read := r.read
	for {
		err := c.raw.Read(read)
		if c.icmp.RetryRead(err) {
			continue
		}
		if err == nil {
			err = c.handOver(&r, deliver)
		}
		if err != nil {
			return err
		}
	}
}

// A reader holds the arguments and results of one recvmmsg.
type reader struct {
	want  int
	in    *inbox
	n     int
	errno syscall.Errno
}

// read reports whether the socket had anything: datagrams, or an error.
func (r *reader) read(fd uintptr) bool {
	r.in, r.errno = borrowInbox(fd)
	if r.errno == 0 {
		r.n, r.errno = mmsg(unix.SYS_RECVMMSG, fd, r.in.messages[:min(r.want, len(r.in.messages))])
		if r.errno != 0 {
			r.in.release()
			r.in = nil // or an idle socket would keep it from the collector
		}
	}
	return r.errno != unix.EAGAIN
}

// handOver delivers what r has read, and returns an error that ends the reading.
func (c *Conn) handOver(r *reader, deliver func(Peer, [][]byte)) error {
	switch {
	case r.errno == 0:
		r.want = r.in.nextRead(r.n, r.want)
		r.in.deliver(r.n, deliver)
		r.in.release()
	case r.errno == unix.EAGAIN:
	case r.errno == unix.EMSGSIZE: // the kernel has learnt a smaller path MTU, and will fragment
	case c.icmp.RetryRead(r.errno):
	default:
		return os.NewSyscallError("receive", r.errno)
	}
	return nil
}

// nextRead returns how many datagrams to ask for: many if they are small and
// queue up, and few if GRO joins them, so that a batch stays in the cache.
func (in *inbox) nextRead(n, want int) int {
	bytes := 0
	for i := range n {
		bytes += int(in.messages[i].length)
	}
	switch {
	case bytes > maxDatagram:
		return fewSlots
	case n == want:
		return min(2*want, slots)
	}
	return want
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
