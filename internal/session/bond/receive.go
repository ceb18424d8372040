package bond

import (
	"hash/maphash"

	"github.com/wgmux/wgmux/internal/session/control"
)

// receive takes what p has brought, and returns what WireGuard should get now.
// That is valid until the next call. With no packets, p may be nil.
func (e *end) receive(p *Path, packets [][]byte) [][]byte {
	o := &e.order
	o.ready = o.ready[:0]
	o.spent = free(o.spent)
	for _, packet := range packets {
		at := position(packet)
		if p.unreported == 0 {
			p.since = e.now
		}
		p.packets++
		p.newest = at
		p.arrived = e.now
		p.heard = e.now
		p.unreported += len(packet)
		p.received.add(e.now, len(packet))
		if o.covers(at) {
			p.passed = after(at)
		}
		if fresh := e.seen.add(at, packet); fresh {
			o.take(e.now, at, packet)
		}
	}
	o.release(e.now, e.paths)
	return o.ready
}

// seen remembers recent packets, so that WireGuard need not decrypt a copy to
// drop it. The counter is not authenticated, so a copy must match in every
// byte, the tag included: a forgery cannot shut the real packet out.
type seen struct {
	seed   maphash.Seed
	hashes []uint64
}

// add remembers a packet, and reports whether it is new.
func (s *seen) add(at control.Position, packet []byte) bool {
	if s.hashes == nil {
		s.seed = maphash.MakeSeed()
		s.hashes = make([]uint64, windowSize)
	}
	hash := maphash.Bytes(s.seed, packet)
	slot := &s.hashes[(at.Counter+uint64(at.Index))%windowSize]
	fresh := *slot != hash
	*slot = hash
	return fresh
}
