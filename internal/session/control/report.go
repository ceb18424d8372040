package control

import (
	"encoding/binary"
	"time"

	"golang.org/x/crypto/cryptobyte"
)

// A Mode is how a session uses its paths.
type Mode uint8

// The modes. A relay treats one that it does not know as Single.
const (
	Single Mode = iota
	Duplicate
	Aggregate
)

// MaxMembers is the most paths in a bond.
const MaxMembers = 12

// A Position names one of WireGuard's data packets.
type Position struct {
	Index   uint32
	Counter uint64
}

// Progress is what a Report says of its path, in both directions.
type Progress struct {
	// Of the data that the reporter sends:
	InUse []uint32      // the paths that carry more than copies
	Hold  time.Duration // how long a gap may take to fill
	Next  Position      // nothing below this will follow on the path
	Loss  uint16        // the share that is lost, in 65536ths

	// Of the data that it has received:
	Packets uint32        // how many, modulo 2^32
	Newest  Position      // the last to arrive
	Arrived time.Duration // when, on a clock of the reporter's own
	Waited  time.Duration // from then until this report
}

func (g *Progress) appendTo(b []byte) []byte {
	be := binary.BigEndian
	b = appendPaths(b, g.InUse)
	b = be.AppendUint16(b, uint16(g.Hold.Milliseconds()))
	b = g.Next.appendTo(b)
	b = be.AppendUint16(b, g.Loss)
	b = be.AppendUint32(b, g.Packets)
	b = g.Newest.appendTo(b)
	b = be.AppendUint64(b, uint64(g.Arrived.Microseconds()))
	return be.AppendUint32(b, uint32(min(g.Waited, time.Hour).Microseconds()))
}

func (g *Progress) read(s *cryptobyte.String) bool {
	var (
		hold    uint16
		arrived uint64
		waited  uint32
	)
	ok := readPaths(s, &g.InUse) &&
		s.ReadUint16(&hold) &&
		g.Next.read(s) &&
		s.ReadUint16(&g.Loss) &&
		s.ReadUint32(&g.Packets) && g.Newest.read(s) && s.ReadUint64(&arrived) && s.ReadUint32(&waited)
	g.Hold = time.Duration(hold) * time.Millisecond
	g.Arrived = time.Duration(arrived) * time.Microsecond
	g.Waited = time.Duration(waited) * time.Microsecond
	return ok && arrived < 1<<52 && g.Waited <= time.Hour
}

func (p *Position) appendTo(b []byte) []byte {
	b = binary.BigEndian.AppendUint32(b, p.Index)
	return binary.BigEndian.AppendUint64(b, p.Counter)
}

func (p *Position) read(s *cryptobyte.String) bool {
	return s.ReadUint32(&p.Index) && s.ReadUint64(&p.Counter)
}

// appendBond leaves the join of a session with one path as short as can be.
func (m *Message) appendBond(b []byte) []byte {
	switch {
	case m.Mode != Single:
		return appendPaths(append(b, byte(m.Mode)), m.Members)
	case m.Measures(): // more follows
		return append(b, byte(Single))
	}
	return b
}

func (m *Message) readBond(s *cryptobyte.String) bool {
	present := s.ReadUint8((*uint8)(&m.Mode))
	if !present || (m.Mode != Duplicate && m.Mode != Aggregate) {
		m.Mode = Single
		return true
	}
	return readPaths(s, &m.Members)
}

func appendPaths(b []byte, ids []uint32) []byte {
	b = append(b, byte(len(ids)))
	for _, id := range ids {
		b = binary.BigEndian.AppendUint32(b, id)
	}
	return b
}

func readPaths(s *cryptobyte.String, ids *[]uint32) bool {
	var count uint8
	if !s.ReadUint8(&count) || count > MaxMembers {
		return false
	}
	for range count {
		var id uint32
		if !s.ReadUint32(&id) {
			return false
		}
		*ids = append(*ids, id)
	}
	return true
}
