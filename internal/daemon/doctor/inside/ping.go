package inside

import (
	"context"
	"encoding/binary"
	"math/rand/v2"
	"net/netip"
	"slices"
	"time"
)

const (
	tries     = 4
	minWait   = 500 * time.Millisecond
	manyHops  = 64
	smallPing = 84

	icmpHeader = 8
)

// A family has the numbers in which IPv4 and IPv6 differ.
type family struct {
	header                                int
	protocol                              uint8 // of ICMP
	request, reply, unreachable, exceeded uint8
}

func familyOf(addr netip.Addr) family {
	if addr.Is4() {
		return family{header: 20, protocol: 1, request: 8, reply: 0, unreachable: 3, exceeded: 11}
	}
	return family{header: 40, protocol: 58, request: 128, reply: 129, unreachable: 1, exceeded: 3}
}

// A probe is a ping, whose size is that of the IP packet.
type probe struct {
	to         netip.Addr
	hops, size int
}

func pings(hops int, to ...netip.Addr) (probes []probe) {
	for _, addr := range to {
		probes = append(probes, probe{addr, hops, smallPing})
	}
	return probes
}

// An answer is an echo, or a router's error.
type answer struct {
	from   netip.Addr
	echoed bool
}

func isEcho(a answer) bool { return a.echoed }

func (e *exam) deadline() time.Time { return time.Now().Add(max(minWait, 4*e.RoundTrip)) }

// send repeats the probes until one gets a wanted answer. A late one counts too.
func (e *exam) send(ctx context.Context, probes []probe, wanted func(answer) bool) (answer, bool) {
	f := familyOf(e.own.Addr())
	id := uint16(rand.Uint32())
	for try := 0; try < tries && len(probes) > 0 && ctx.Err() == nil; try++ {
		for _, p := range probes {
			e.sequence++
			_ = e.ping(p.to, p.hops, f.echoRequest(id, e.sequence, p.size)) // as good as lost
		}
		for deadline := e.deadline(); ; {
			from, message, err := e.receive(deadline)
			if err != nil {
				break
			}
			echoed, ours := f.answers(message, id)
			if a := (answer{from, echoed}); ours && !e.isLocal(from) && wanted(a) {
				return a, true
			}
		}
	}
	return answer{}, false
}

// isLocal is for the errors that this machine's own firewall or WireGuard makes.
func (e *exam) isLocal(addr netip.Addr) bool {
	return addr.IsLoopback() || slices.ContainsFunc(e.Addresses, func(p netip.Prefix) bool { return p.Addr() == addr })
}

// echoRequest leaves ICMPv6's checksum, which covers the addresses, to the network.
func (f family) echoRequest(id, sequence uint16, size int) []byte {
	message := make([]byte, size-f.header)
	message[0] = f.request
	binary.BigEndian.PutUint16(message[4:], id)
	binary.BigEndian.PutUint16(message[6:], sequence)
	if f.protocol == 1 {
		binary.BigEndian.PutUint16(message[2:], checksum(message))
	}
	return message
}

// answers reports whether a message is the echo of a request with that id, or quotes one.
func (f family) answers(message []byte, id uint16) (echoed, ours bool) {
	has := func(kind uint8, m []byte) bool {
		return len(m) >= icmpHeader && m[0] == kind && binary.BigEndian.Uint16(m[4:]) == id
	}
	if has(f.reply, message) {
		return true, true
	}
	quote := icmpHeader + f.header // ours have no options
	isError := len(message) > quote && (message[0] == f.unreachable || message[0] == f.exceeded)
	return false, isError && has(f.request, message[quote:])
}

// checksum is that of RFC 1071.
func checksum(b []byte) uint16 {
	var sum uint32
	for i, octet := range b {
		sum += uint32(octet) << (8 * (1 - i%2))
	}
	for sum > 0xffff {
		sum = sum>>16 + sum&0xffff
	}
	return ^uint16(sum)
}
