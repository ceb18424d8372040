package multiplexer

import "slices"

// A handicap is what a cap does to a candidate. In a bond, every packet would wait
// for such a path, so it stands by for those that have less of one.
type handicap int

const (
	noHandicap handicap = iota
	needsChain
	keepsStalling // it has several sockets, so it neither dies nor can be chained
	handicaps
)

// tier orders the candidates for a bond, which takes only the lowest that works.
func (c *candidate) tier() int { return c.Priority*int(handicaps) + int(c.handicap) }

func (s *selector) setHandicaps() {
	if !s.bonding.enabled() {
		return
	}
	for _, c := range s.candidates.all {
		c.handicap = s.handicapOf(c)
	}
}

func (s *selector) handicapOf(c *candidate) handicap {
	isCappedAlike := func(other *candidate) bool {
		return other.Protocol == c.Protocol && other.Device == c.Device && s.caps().has(other, s.now)
	}
	switch {
	case s.caps().has(c, s.now):
		return needsChain
	case c.isPooled && slices.ContainsFunc(s.candidates.all, isCappedAlike):
		return keepsStalling
	}
	return noHandicap
}
