package probe

import (
	"time"

	"github.com/wgmux/wgmux/internal/session/when"
)

const (
	// MinPacket is taken to cross any path. With 112 bytes of headers and disguise
	// it fills IPv6's smallest MTU, and a relay echoes joins of this size exactly.
	MinPacket = 1168
	sizeStep  = 4

	// A size is too large once this many probes were lost while small ones crossed.
	// Each small one that is lost too calls for more, since the path is lossy.
	minFailures = 3
	maxFailures = 12

	// A narrow path is tried for more room after this, and ever more rarely.
	firstRaise = 15 * time.Second
	lastRaise  = 10 * time.Minute
	// recheckGap keeps loss from having a path probed all the time.
	recheckGap = 2 * time.Second
)

// A SizeSearch finds the largest WireGuard packet that crosses a path both ways,
// after RFC 8899. It tries the size in use, halves the range if that fails, and
// ends by failing once more at the next larger size, lest loss have misled it.
type SizeSearch struct {
	top   int
	limit int // the size in use
	found int // the last search's result

	tooLarge   int // the least size that has failed, or zero
	trying     int // zero between searches
	confirming bool
	failures   int
	smallLost  int
	probeLeft  time.Time // zero unless one is waiting
	firstSeq   uint64    // of the probes of this size
	lastSeq    uint64

	ended      time.Time
	raiseAfter time.Duration
}

// NewSizeSearch returns one that starts at a guess, and goes no higher than top.
// The zero value never probes, and has no limit.
func NewSizeSearch(guess, top int) SizeSearch {
	s := SizeSearch{top: top, limit: min(guess, top)}
	s.found = s.limit
	s.Recheck()
	if !s.IsSearching() && s.IsNarrow() {
		s.confirm() // nothing is smaller, but there may be more room
	}
	return s
}

// Limit returns the size to keep to now.
func (s *SizeSearch) Limit() int { return s.limit }

// Found returns the limit, but holds still during a search.
func (s *SizeSearch) Found() int { return s.found }

// IsNarrow reports whether the path has turned out to carry less than it might.
func (s *SizeSearch) IsNarrow() bool { return s.found < s.top }

// IsSearching reports whether probes are being lost on purpose.
func (s *SizeSearch) IsSearching() bool { return s.trying != 0 }

// Recheck starts a search, unless one is running.
func (s *SizeSearch) Recheck() {
	if s.IsSearching() || s.limit <= MinPacket {
		return
	}
	s.tooLarge = 0
	if s.limit < s.top {
		s.tooLarge = min(s.limit+sizeStep, s.top)
	}
	s.smallLost = 0
	s.try(s.limit)
}

// ProbeAt returns when Probe is due.
func (s *SizeSearch) ProbeAt(log *Log) time.Time {
	switch {
	case !s.probeLeft.IsZero():
		return when.Never()
	case s.IsSearching():
		return when.If(log.Misses() == 0, when.All(log.AfterJoin(MinPace), when.NotBefore(s.ended, recheckGap)))
	default:
		return when.If(s.IsNarrow(), log.After(s.ended, s.raiseAfter))
	}
}

// Probe returns the size of the join with this number. A small one must follow it.
func (s *SizeSearch) Probe(seq uint64, now time.Time) (size int) {
	if !s.IsSearching() {
		s.confirm()
	}
	if s.firstSeq == 0 {
		s.firstSeq = seq
	}
	s.lastSeq = seq
	s.probeLeft = now
	return s.trying
}

// TimeoutAt returns when the probe that is waiting counts as lost. A large packet
// takes longer than the small ones that the timeout was measured with.
func (s *SizeSearch) TimeoutAt(log *Log) time.Time { return when.After(s.probeLeft, 2*log.Timeout()) }

// Timeout takes the loss of a probe, and reports whether its size is now held to blame.
func (s *SizeSearch) Timeout(log *Log, now time.Time) (tooLarge bool) {
	if log.LastAck().Before(s.probeLeft) || log.lastAcked < s.lastSeq {
		s.smallLost++
	} else {
		s.failures++
	}
	s.probeLeft = time.Time{}
	if s.failures < min(minFailures+2*s.smallLost, maxFailures) {
		return false
	}
	if s.confirming {
		s.end(now)
		return true
	}
	s.tooLarge = s.trying
	if s.limit >= s.trying {
		s.limit = MinPacket
	}
	s.narrow(now)
	return true
}

// Take reports whether an ack for seq, which stands for a packet of that size,
// answers a probe.
func (s *SizeSearch) Take(seq uint64, size int, now time.Time) bool {
	if !s.IsSearching() || size != s.trying || seq < s.firstSeq || seq > s.lastSeq {
		return false
	}
	s.limit = size
	s.probeLeft = time.Time{}
	if s.confirming && size < s.top {
		s.tooLarge = 0
		s.raiseAfter = 0
		s.try(s.top)
		return true
	}
	s.narrow(now)
	return true
}

func (s *SizeSearch) narrow(now time.Time) {
	half := (s.tooLarge - s.limit) / 2 / sizeStep * sizeStep
	switch {
	case s.limit >= s.top:
		s.end(now)
	case half < sizeStep:
		s.confirm()
	default:
		s.try(s.limit + half)
	}
}

func (s *SizeSearch) confirm() {
	s.found = s.limit
	s.try(min(max(s.tooLarge, s.limit+sizeStep), s.top))
	s.confirming = true
}

func (s *SizeSearch) try(size int) {
	s.trying = size
	s.confirming = false
	s.failures = 0
	s.firstSeq = 0
	s.lastSeq = 0
}

func (s *SizeSearch) end(now time.Time) {
	s.try(0)
	s.found = s.limit
	s.smallLost = 0
	s.ended = now
	s.raiseAfter = min(max(4*s.raiseAfter, firstRaise), lastRaise)
}
