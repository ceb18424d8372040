//go:build !plainudp

package udpio

import (
	"net"
	"net/netip"
	"os"
	"strconv"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// This file serves a library that has control messages of its own. It does what
// package net would, but as [mmsg] does, and without allocating for each call.

// A Message is a datagram, or a run of them under GRO.
type Message struct {
	Data, OOB []byte
	From      *net.UDPAddr // must not be changed
}

// A MessageReader has one user at a time.
type MessageReader struct {
	raw      syscall.RawConn
	in       *inbox
	messages []Message
	peer     Peer // the last one
	from     *net.UDPAddr

	n     int
	errno syscall.Errno
	read  func(fd uintptr) bool
}

// NewMessageReader reads up to n messages at a time, and turns GRO on.
func NewMessageReader(udp *net.UDPConn, n int) *MessageReader {
	r := &MessageReader{in: newInbox(n, slotSize)}
	r.raw, _ = udp.SyscallConn() // fails only for nil
	_ = r.raw.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.SOL_UDP, unix.UDP_GRO, 1) })
	r.read = func(fd uintptr) bool {
		r.n, r.errno = mmsg(unix.SYS_RECVMMSG, fd, r.in.messages)
		return r.errno != unix.EAGAIN
	}
	return r
}

// Read waits for messages, which are valid until the next call.
func (r *MessageReader) Read() ([]Message, error) {
	if err := r.raw.Read(r.read); err != nil {
		return nil, err
	}
	if r.errno != 0 {
		return nil, opError("read", r.errno)
	}
	r.messages = r.messages[:0]
	for i, m := range r.in.messages[:r.n] {
		if peer := r.in.names[i].peer(); peer != r.peer {
			r.peer = peer
			r.from = net.UDPAddrFromAddrPort(peer.Addr)
			if peer.scope != 0 {
				r.from.Zone = strconv.FormatUint(uint64(peer.scope), 10)
			}
		}
		data := r.in.memory[i*slotSize:][:m.length]
		r.messages = append(r.messages, Message{Data: data, OOB: r.in.extras[i].bytes()[:m.Controllen], From: r.from})
		r.in.rearm(i)
	}
	return r.messages, nil
}

// A MessageWriter may be used concurrently.
type MessageWriter struct {
	raw  syscall.RawConn
	ipv6 bool
}

// NewMessageWriter returns a writer to udp.
func NewMessageWriter(udp *net.UDPConn) *MessageWriter {
	w := new(MessageWriter)
	w.raw, _ = udp.SyscallConn() // fails only for nil
	_ = w.raw.Control(func(fd uintptr) { w.ipv6 = isIPv6(int(fd)) })
	return w
}

// Write is [net.UDPConn.WriteMsgUDP], to nil or to where a [Message] came from.
// It heeds a deadline only if it has to wait.
func (w *MessageWriter) Write(p, oob []byte, to *net.UDPAddr) (n, oobn int, err error) {
	out := outboxes.Get().(*outbox)
	defer outboxes.Put(out)
	out.fill(peerAt(to), w.ipv6, false, [][]byte{p})
	out.messages[0].Control = unsafe.SliceData(oob)
	out.messages[0].SetControllen(len(oob))
	// Control, unlike Write, does not make senders queue for the socket.
	err = w.raw.Control(out.write)
	if err == nil && out.errno == unix.EAGAIN {
		err = w.raw.Write(func(fd uintptr) bool {
			out.write(fd)
			return out.errno != unix.EAGAIN
		})
	}
	if err != nil {
		return 0, 0, err
	}
	if out.errno != 0 {
		return 0, 0, opError("write", out.errno)
	}
	return len(p), len(oob), nil
}

func peerAt(addr *net.UDPAddr) Peer {
	if addr == nil {
		return Peer{}
	}
	ip, _ := netip.AddrFromSlice(addr.IP)
	peer := Peer{Addr: netip.AddrPortFrom(ip.Unmap(), uint16(addr.Port))}
	if addr.Zone != "" {
		scope, _ := strconv.ParseUint(addr.Zone, 10, 32)
		peer.scope = uint32(scope)
	}
	return peer
}

func opError(op string, errno syscall.Errno) error {
	return &net.OpError{Op: op, Net: "udp", Err: os.NewSyscallError(op, errno)}
}
