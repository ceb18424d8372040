package control

import (
	"encoding/binary"
	"net/netip"

	"golang.org/x/crypto/cryptobyte"
)

// Capabilities are what the sender of a join or an ack understands.
type Capabilities uint16

// Measuring covers the fields in this file, the kinds Pull and Filler, and the
// pieces of package split. An ack states it only if its join did.
const Measuring Capabilities = 1

// Noticing covers the kind Notice. Only a join states it.
const Noticing Capabilities = 2

const (
	// MinJoin is the size of an ack with a Tally, which is no larger than its join.
	MinJoin = 160
	// MaxFillers is the most that one Pull gets.
	MaxFillers = 32
)

// A Tally is the relay's count of a path's packets, and their bytes, modulo 2^32.
// A packet that crosses in pieces counts as one.
type Tally struct {
	PacketsIn, BytesIn   uint32
	PacketsOut, BytesOut uint32
	LargestIn            uint16 // since the last ack
	Clock                uint32 // milliseconds, from a time of the relay's own
}

// An Anchor names the relay's socket towards WireGuard: an IPv4 address, or zeros,
// and a port. A client keeps it, for a relay that has restarted.
type Anchor [6]byte

// NewAnchor returns the anchor for a socket's local address.
func NewAnchor(local netip.AddrPort) (a Anchor) {
	if addr := local.Addr().Unmap(); addr.Is4() {
		copy(a[:], addr.AsSlice())
	}
	binary.BigEndian.PutUint16(a[4:], local.Port())
	return a
}

// AddrPort returns what a holds.
func (a Anchor) AddrPort() netip.AddrPort {
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte(a[:4])), binary.BigEndian.Uint16(a[4:]))
}

// Measures reports whether the sender of m has the capability Measuring.
func (m *Message) Measures() bool { return m.Capabilities&Measuring != 0 }

func (m *Message) appendMeasures(b []byte) []byte {
	if !m.Measures() {
		return b
	}
	be := binary.BigEndian
	b = append(b, m.Anchor[:]...)
	if m.Kind == Join {
		return be.AppendUint16(b, m.MaxPacket)
	}
	t := m.Tally
	for _, count := range [...]uint32{t.PacketsIn, t.BytesIn, t.PacketsOut, t.BytesOut, t.Clock} {
		b = be.AppendUint32(b, count)
	}
	return be.AppendUint16(b, t.LargestIn)
}

func (m *Message) readMeasures(s *cryptobyte.String) bool {
	t := &m.Tally
	switch {
	case !m.Measures():
		return true
	case !s.CopyBytes(m.Anchor[:]):
		return false
	case m.Kind == Join:
		return s.ReadUint16(&m.MaxPacket)
	}
	counts := s.ReadUint32(&t.PacketsIn) && s.ReadUint32(&t.BytesIn) && s.ReadUint32(&t.PacketsOut) && s.ReadUint32(&t.BytesOut)
	return counts && s.ReadUint32(&t.Clock) && s.ReadUint16(&t.LargestIn)
}
