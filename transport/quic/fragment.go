package quic

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/quic-go/quic-go/quicvarint"
)

// Context IDs, which start the payload of an HTTP datagram.
const (
	contextWhole    = 0
	contextFragment = 1
)

const (
	// fragmentHeader is a 16-bit packet ID, an index from 1, and a count.
	fragmentHeader = 4
	maxFragments   = 255

	// Limits on reassembly, for each tunnel.
	maxPartial    = 64
	maxPacketSize = 1<<16 - 1
	maxHeld       = 256 << 10
	maxPartialAge = 2 * time.Second
)

// A splitter makes HTTP datagrams of packets.
type splitter struct {
	prefix []byte // the quarter stream ID
	nextID uint16
}

// split lends emit the datagrams for p, each made in scratch and no longer. It
// returns false if p would take too many, or if emit does.
func (s *splitter) split(p, scratch []byte, emit func([]byte) bool) bool {
	room := len(scratch) - len(s.prefix) - 1
	if len(p) <= room {
		datagram := scratch[:copy(scratch, s.prefix)]
		datagram = append(datagram, contextWhole)
		datagram = append(datagram, p...)
		return emit(datagram)
	}
	room -= fragmentHeader
	if room <= 0 || len(p) > room*maxFragments {
		return false
	}
	s.nextID++
	count := (len(p) + room - 1) / room
	for i := range count {
		size := len(p) / (count - i) // even sizes stay clear of the limit
		datagram := scratch[:copy(scratch, s.prefix)]
		datagram = append(datagram, contextFragment)
		datagram = binary.BigEndian.AppendUint16(datagram, s.nextID)
		datagram = append(datagram, byte(i+1), byte(count))
		datagram = append(datagram, p[:size]...)
		p = p[size:]
		if !emit(datagram) {
			return false
		}
	}
	return true
}

// A joiner makes packets of HTTP datagrams.
type joiner struct {
	partial []partial // oldest first
	held    int       // bytes
}

type partial struct {
	id            uint16
	parts         [][]byte
	missing, size int
	born          time.Time
}

// join takes over a datagram's payload, and returns the packet that it
// completes, if any. What is malformed or unknown is ignored.
func (j *joiner) join(payload []byte) []byte {
	context, n, err := quicvarint.Parse(payload)
	switch {
	case err != nil:
		return nil
	case context == contextWhole:
		return payload[n:]
	case context == contextFragment && len(payload) > n+fragmentHeader:
		f := payload[n:]
		return j.add(binary.BigEndian.Uint16(f), int(f[2]), int(f[3]), f[fragmentHeader:])
	}
	return nil
}

func (j *joiner) add(id uint16, index, count int, part []byte) []byte {
	numbered := count >= 2 && index >= 1 && index <= count
	if !numbered || len(part) > maxPacketSize {
		return nil
	}
	now := time.Now()
	for len(j.partial) > 0 && (now.Sub(j.partial[0].born) > maxPartialAge || j.held+len(part) > maxHeld) {
		j.forget(0)
	}
	i := slices.IndexFunc(j.partial, func(p partial) bool { return p.id == id })
	if i < 0 {
		if len(j.partial) == maxPartial {
			j.forget(0)
		}
		i = len(j.partial)
		j.partial = append(j.partial, partial{id: id, parts: make([][]byte, count), missing: count, born: now})
	}
	p := &j.partial[i]
	if count != len(p.parts) || p.size+len(part) > maxPacketSize {
		j.forget(i)
		return nil
	}
	if p.parts[index-1] != nil {
		return nil
	}
	p.parts[index-1] = part
	p.size += len(part)
	j.held += len(part)
	p.missing--
	if p.missing > 0 {
		return nil
	}
	packet := slices.Concat(p.parts...)
	j.forget(i)
	return packet
}

func (j *joiner) forget(i int) {
	j.held -= j.partial[i].size
	j.partial = slices.Delete(j.partial, i, i+1)
}
