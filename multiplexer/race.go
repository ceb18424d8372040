package multiplexer

import (
	"slices"
	"sort"
	"time"

	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/internal/session/when"
)

const (
	// A server answers only the first copy of an initiation. So on a retry the
	// leader gets this long alone, lest a faster path swallow it again.
	headStart = time.Second
	// failureDelay is how much longer a candidate waits for better ones, for
	// each path of its own that died young.
	failureDelay    = time.Second
	maxFailureDelay = 4 * failureDelay

	// The pause between rounds.
	firstRest   = 200 * time.Millisecond
	maxRest     = 4 * time.Second
	maxIdleRest = time.Minute // while WireGuard has nothing to send
)

// A race gives each endpoint of each candidate a turn, in rounds, until a path
// answers. On its turn a path is opened, and sent what makes a server answer.
type race struct {
	dice     dice
	stagger  time.Duration
	began    time.Time
	isFirst  bool // no path was ever chosen
	order    []*candidate
	favoured *candidate // for its chain, where other flows are cut; it goes first
	round    int

	queue    []turn
	lastTurn time.Time
	gap      time.Duration // from lastTurn to the next
	served   bool          // every turn has come since the last initiation
	leader   bool          // the next turn gets a head start
	restEnds time.Time     // zero during a round

	loan     loan
	reported string
}

type turn struct {
	candidate *candidate
	endpoint  firewall.Endpoint
}

// nextTurn returns the next turn, or the start of the next round.
func (r *race) nextTurn(v view, failing *path, networkChanged time.Time) decision {
	if len(r.queue) == 0 {
		return decision{action: nextRound, at: r.restEnds}
	}
	c := r.queue[0].candidate
	delay := r.startDelay(c, v, failing, networkChanged)
	return decision{action: takeTurn, at: when.All(when.NotBefore(r.lastTurn, r.gap+delay), r.namesKnownAt(c))}
}

// namesKnownAt keeps c from winning just because its name was looked up first. It
// waits for those ahead of it, but no longer than for a turn of theirs.
func (r *race) namesKnownAt(c *candidate) time.Time {
	ahead := r.order[:slices.Index(r.order, c)]
	if slices.ContainsFunc(ahead, func(other *candidate) bool { return other.lookup != unwanted && other.endpoints == nil }) {
		return when.Latest(r.began, c.lookedUp).Add(r.stagger)
	}
	return when.AtOnce()
}

// nextRest ends the round once every turn has come, the loan's too.
func (r *race) nextRest() decision {
	over := len(r.queue) == 0 && r.restEnds.IsZero()
	return decision{action: endRound, at: when.If(over, r.loan.endsAt())}
}

// startDelay keeps a candidate that died young, or has a worse priority, from
// winning just by being fastest.
func (r *race) startDelay(c *candidate, v view, failing *path, networkChanged time.Time) time.Duration {
	if r.isFirst && c.Priority > v.candidates[0].Priority {
		return max(r.began.Add(headStart).Sub(r.lastTurn), 0)
	}
	if r.round > 0 || c == r.favoured || when.Within(networkChanged, time.Second, v.now) {
		return 0 // the others have had their chance, or it was not the path's fault
	}
	failures := c.earlyFailures
	justFailed := failing != nil && failing.candidate == c && v.state != reoffering
	if justFailed && v.state == suspect && failing.isYoung(v.now) {
		failures++ // it is not yet on record
	}
	var delay time.Duration
	for _, p := range v.paths {
		rival := p.candidate
		switch {
		case rival == c || !v.isTry(p) || rival.earlyFailures >= failures:
		case p.probes.Acks() > 0:
			return maxFailureDelay
		case justFailed && rival.isWrittenOff(failing, v.now):
		case justFailed || failures > 1 || !rival.silent:
			delay = min(time.Duration(failures)*failureDelay, maxFailureDelay)
		}
	}
	return delay
}

func (r *race) takeTurn(now time.Time) turn {
	t := r.queue[0]
	r.queue = r.queue[1:]
	r.served = r.served || len(r.queue) == 0
	r.wait(r.dice.jitter(r.stagger*8/9), now)
	if r.leader {
		r.leader = false
		r.gap = max(r.gap, headStart)
	}
	return t
}

// wait puts the next turn off by d.
func (r *race) wait(d time.Duration, now time.Time) {
	r.lastTurn = now
	r.gap = d
}

// skipGap lets the next turn start at once.
func (r *race) skipGap() { r.gap = 0 }

func (r *race) startRound() {
	r.queue = nil
	r.gap = 0
	r.restEnds = time.Time{}
	for _, c := range r.order {
		r.enqueue(c, c.endpoints)
	}
}

func (r *race) rest(busy bool, now time.Time) {
	limit := maxIdleRest
	if busy {
		limit = maxRest
	}
	r.restEnds = now.Add(r.dice.backoff(firstRest, limit, r.round))
}

func (r *race) isResting() bool { return !r.restEnds.IsZero() }

// enqueue sets a candidate's further addresses back by one place each, so that
// a name with many of them holds nobody up for long.
func (r *race) enqueue(c *candidate, endpoints []firewall.Endpoint) {
	for _, e := range endpoints {
		r.queue = append(r.queue, turn{c, e})
		r.restEnds = time.Time{}
	}
	place := func(t turn) int {
		return slices.Index(r.order, t.candidate) + slices.Index(t.candidate.endpoints, t.endpoint)
	}
	sort.SliceStable(r.queue, func(i, j int) bool { return place(r.queue[i]) < place(r.queue[j]) })
}

// setOrder replaces the candidates, and cancels the turns of those that are gone.
func (r *race) setOrder(order []*candidate) {
	r.order = order
	r.queue = slices.DeleteFunc(r.queue, func(t turn) bool { return !slices.Contains(order, t.candidate) })
}

// demote moves c, and those ahead of it, to the back of the order.
func (r *race) demote(c *candidate) { r.rotate(slices.Index(r.order, c) + 1) }

// rotate makes the order start with the nth.
func (r *race) rotate(n int) { r.order = slices.Concat(r.order[n:], r.order[:n]) }

// reorderForRetry takes an initiation that went unanswered. The first path that
// took it goes to the back, since it may have swallowed it.
func (r *race) reorderForRetry(paths []*path, h *handshake) {
	if !r.served && len(r.queue) > 0 {
		r.rotate(slices.Index(r.order, r.queue[0].candidate)) // or a long race would never reach it
		return
	}
	r.served = false
	p := r.firstPath(paths, h.wasSentOn)
	if p == nil {
		return
	}
	r.leader = !p.control
	if h.raced {
		r.demote(p.candidate)
	}
}

// firstPath returns the first in the race's order that matches, or nil.
func (r *race) firstPath(paths []*path, matches func(*path) bool) *path {
	for _, c := range r.order {
		for _, p := range paths {
			if p.candidate == c && matches(p) {
				return p
			}
		}
	}
	return nil
}
