package multiplexer

import (
	"net/netip"
	"slices"
	"time"

	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/internal/session/when"
)

const (
	maxNetworks = 8
	// memoryLasts is how long anything that was measured on a network is believed.
	memoryLasts = 30 * time.Minute

	// Comparisons that find nothing better come ever more rarely.
	firstReview = time.Minute
	lastReview  = 30 * time.Minute
	minReview   = 3 * time.Second // even if the path has become far worse
)

// networks remembers what was measured on the last few that this host was on, the
// present one first. It tells them apart by the host's own addresses, and keeps
// nothing on disk, where it would show where the user has been.
type networks struct{ known []*network }

// A network is what has been learnt of one.
type network struct {
	sources []netip.Addr // at most one of each family

	bestRoundTrip    time.Duration
	peakUp, peakDown float64   // the highest rates that any path has delivered
	pathMTU          int       // zero unless a path was narrower than it should be
	smallSegments    bool      // TCP has stalled, as it does on such a path
	learnt           time.Time // when those started afresh
	findings         map[string]finding

	smallCaps            smallCaps
	udpDeaths, tcpDeaths deathLog

	reviewed  complaint // the worst that was looked into, until reviewAt
	reviewEnd time.Time
	reviewAt  time.Time
	fruitless int
}

// A finding is why a candidate was left by choice, or lost a trial.
type finding struct {
	complaint
	at time.Time
}

func (n *networks) present() *network {
	if len(n.known) == 0 {
		n.known = []*network{{}}
	}
	return n.known[0]
}

// noteSource takes the local address of a new socket.
func (n *networks) noteSource(source netip.Addr) {
	sameFamily := func(other netip.Addr) bool { return other.Is4() == source.Is4() }
	next := n.present()
	if i := slices.IndexFunc(n.known, func(k *network) bool { return slices.Contains(k.sources, source) }); i >= 0 {
		next = n.known[i]
	} else if slices.ContainsFunc(next.sources, sameFamily) {
		next = &network{sources: []netip.Addr{source}}
	} else {
		next.sources = append(next.sources, source)
	}
	others := slices.DeleteFunc(n.known, func(k *network) bool { return k == next })
	n.known = slices.Insert(others[:min(len(others), maxNetworks-1)], 0, next)
}

func (n *network) deathsOf(p *path) *deathLog {
	if p.endpoint.Protocol == firewall.TCP {
		return &n.tcpDeaths
	}
	return &n.udpDeaths
}

// expire forgets what may no longer hold.
func (n *network) expire(now time.Time) {
	if !when.Within(n.learnt, memoryLasts, now) {
		n.bestRoundTrip = 0
		n.peakUp = 0
		n.peakDown = 0
		n.pathMTU = 0
		n.smallSegments = false
		n.learnt = now
	}
}

// noteQuality takes the rates, in bytes a second, and the best round trip of a path.
func (n *network) noteQuality(up, down float64, roundTrip time.Duration) {
	n.peakUp = max(n.peakUp, up)
	n.peakDown = max(n.peakDown, down)
	if n.bestRoundTrip == 0 || roundTrip < n.bestRoundTrip {
		n.bestRoundTrip = roundTrip
	}
}

// hasCollapsed reports whether a path is held far below what this network has delivered.
func (n *network) hasCollapsed(c complaint) bool {
	return (c.up > 0 && c.up < 0.6*n.peakUp) || (c.down > 0 && c.down < 0.6*n.peakDown)
}

func (n *network) findingOn(c *candidate, now time.Time) (complaint, bool) {
	f := n.findings[c.Name]
	if !when.Within(f.at, memoryLasts, now) {
		return complaint{}, false
	}
	return f.complaint, true
}

func (n *network) noteFinding(c *candidate, why complaint, now time.Time) {
	if n.findings == nil {
		n.findings = map[string]finding{}
	}
	n.findings[c.Name] = finding{why, now}
}

// wantsReview reports whether a complaint is worth a comparison now.
func (n *network) wantsReview(c complaint, now time.Time) bool {
	if c == (complaint{}) || when.Within(n.reviewEnd, minReview, now) {
		return false
	}
	return !now.Before(n.reviewAt) || c.isFarWorse(n.reviewed)
}

// noteNothingBetter takes the end of a comparison with every other candidate.
func (n *network) noteNothingBetter(c complaint, random dice, now time.Time) {
	if !when.Within(n.reviewEnd, 2*lastReview, now) {
		n.fruitless = 0
		n.reviewed = complaint{}
	}
	n.reviewed = worstOf(n.reviewed, c)
	n.reviewEnd = now
	n.reviewAt = now.Add(random.backoff(firstReview, lastReview, 2*n.fruitless))
	n.fruitless++
}

// noteBetter takes a move, after which the new path has yet to be looked into.
func (n *network) noteBetter(now time.Time) {
	n.fruitless = 0
	n.reviewed = complaint{}
	n.reviewEnd = now
	n.reviewAt = now
}
