package multiplexer

import (
	"time"

	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/internal/session/chain"
	"github.com/wgmux/wgmux/internal/session/control"
	"github.com/wgmux/wgmux/internal/session/probe"
	"github.com/wgmux/wgmux/internal/session/when"
)

const (
	// A flow is used up to so many joins and their acks: 70 or 570 kB each way. One
	// that is cut before minDepth would be of no use even in a chain.
	usualDepth = 64
	deepDepth  = 512
	minDepth   = 4
	// One more join is in flight for every so many acks. A cut among them hides
	// how many had passed, so they stay few beside the total.
	widenEvery = 6
)

// A sounding finds a candidate's cap by using up flows that carry nothing else: two
// with large joins, and one with small ones. Each begins when the last has been cut,
// so an outage ends it. Loss leaves holes, and does not strike twice at one depth.
type sounding struct {
	path   *path
	limit  int // the depth at which it stops
	due    int // joins that acks have made room for
	lost   int // joins that were overtaken by an answered one
	bytes  uint32
	chains bool    // the relay can
	cuts   []depth // of the earlier flows
}

// A depth is what a flow had brought back when it was cut.
type depth struct {
	acks  int
	bytes uint32
}

func (d depth) isNear(other depth) bool {
	return max(d.acks-other.acks, other.acks-d.acks) <= 1+max(d.acks, other.acks)/8
}

// begin goes on with a new flow.
func (s *sounding) begin(p *path) {
	*s = sounding{path: p, limit: s.limit, due: 1, cuts: s.cuts}
}

func (s *sounding) next(now time.Time) decision {
	p := s.path
	switch {
	case p == nil:
		return decision{}
	case p.dropped || s.isThrough():
		return decision{action: judgeSounding, at: when.AtOnce()}
	case p.link == nil:
		return decision{} // the dial has a timeout of its own
	case s.due > 0:
		return decision{action: sendSounding, at: when.AtOnce()}
	}
	silence := probe.FirstTimeout
	if p.endpoint.Protocol == firewall.TCP {
		silence *= 2 // one lost segment holds up all the rest
	}
	return first(now,
		decision{action: judgeSounding, at: when.All(p.probes.LostAt(probe.MaxLost), p.probes.UnansweredFor(silence))},
		decision{action: sendSounding, at: when.If(p.probes.Misses() < probe.MaxLost, p.probes.RetryAt(true))})
}

// takeJoin returns the size of the next join.
func (s *sounding) takeJoin(random dice) int {
	s.due = max(s.due-1, 0)
	if len(s.cuts) < 2 {
		return control.MaxSize - random.IntN(48)
	}
	return control.MinJoin + random.IntN(64)
}

// noteAck takes an ack of the given size.
func (s *sounding) noteAck(ack control.Message, size int, now time.Time) {
	log := &s.path.probes
	join, _ := log.NoteAck(ack.Acked, now)
	s.lost = int(join.Sent.Packets) - log.Acks()
	s.bytes += uint32(size)
	s.chains = ack.Chains()
	s.due++
	if log.Acks()%widenEvery == 0 {
		s.due++
	}
}

func (s *sounding) isThrough() bool { return s.path.probes.Acks() >= s.limit }

// An outcome is what a sounding has shown so far.
type outcome uint8

const (
	unfinished outcome = iota
	pointless
	unclear
	uncapped
	isCapped
)

// judge takes the end of a flow.
func (s *sounding) judge() outcome {
	d := depth{s.path.probes.Acks(), s.bytes}
	s.cuts = append(s.cuts, d)
	switch {
	case d.acks == 0 || !s.chains:
		return pointless
	case s.isThrough() && len(s.cuts) < 3:
		return uncapped
	case s.path.sockets > 1: // so the cut of one shows nothing
		return pointless
	case d.acks < minDepth || s.lost > 1+d.acks/4:
		return unclear
	case len(s.cuts) == 1:
		return unfinished
	case len(s.cuts) == 2 && d.isNear(s.cuts[0]):
		return unfinished
	case len(s.cuts) == 3 && (d.acks > s.cuts[0].acks || d.isNear(s.cuts[0])):
		return isCapped
	}
	return unclear
}

// found returns the cap. Each ack shows that two packets have passed, so no depth
// overstates it.
func (s *sounding) found() smallCap {
	large := s.cuts[0]
	small := s.cuts[2]
	c := smallCap{provenBytes: max(large.bytes, s.cuts[1].bytes)}
	c.Packets = uint32(2 * max(large.acks, small.acks))
	c.Bytes = c.provenBytes
	if small.isNear(large) {
		c.Bytes = chain.Unlimited // their size made no difference
	}
	return c
}
