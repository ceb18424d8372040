package multiplexer

import (
	"slices"
	"time"

	"github.com/wgmux/wgmux/internal/session/probe"
	"github.com/wgmux/wgmux/internal/session/when"
)

const (
	// A preferred candidate is tried again after this, and ever more rarely.
	firstReturn = 5 * time.Second
	lastReturn  = 5 * time.Minute

	// patience is how long a candidate has to answer, beyond a few round trips.
	patience = 2 * time.Second
	// maxStages bounds a test that stays unsure.
	maxStages = 4
	// A path that is merely full is compared with so many at a time, since each
	// trial takes the link from the user.
	briefTrials = 2
)

// upgrade decides when to move by choice. The path in use carries the data all the
// while, and one other at a time is put to a trial; rank.go judges that.
type upgrade struct {
	dice    dice
	metered bool // there are no trials but renewals

	trial     *trial
	complaint complaint    // that the queue is being tried for
	queue     []*candidate // nil unless the path in use is under review
	noBetter  []*candidate // that answered in this review, and lost
	isBrief   bool         // the review ends after briefTrials of those
}

// A purpose is what a trial is to find out.
type purpose uint8

const (
	// toEscape asks whether a candidate is clearly better than a path that looks bad.
	toEscape purpose = iota
	// toReturn asks whether a preferred candidate works again.
	toReturn
	// toExplain asks whether a candidate that has just died young answers at all.
	// If not, the network is out, and its flows are not to blame.
	toExplain
	// toRenew asks only whether a new flow of the candidate in use, or a chain, answers.
	toRenew
)

type trial struct {
	purpose    purpose
	path       *path
	load       probe.Load
	stages     int
	sawSilence bool // of the path in use, in a stage
}

func (u *upgrade) scheduleAll(candidates []*candidate, now time.Time) {
	for _, c := range candidates {
		u.schedule(c, now)
	}
}

func (u *upgrade) schedule(c *candidate, now time.Time) {
	c.returnAt = now.Add(u.dice.backoff(firstReturn, lastReturn, 2*c.setbacks))
}

// isTrying reports whether p is on trial.
func (u *upgrade) isTrying(p *path) bool { return u.trial != nil && u.trial.path == p }

func (u *upgrade) isRenewing() bool { return u.trial != nil && u.trial.purpose == toRenew }

func (u *upgrade) isExplaining(p *path) bool { return u.isTrying(p) && u.trial.purpose == toExplain }

// skipAhead makes the queue start n places on. Its last stays the last.
func (u *upgrade) skipAhead(n int) {
	if others := len(u.queue) - 1; others > briefTrials {
		n %= others
		u.queue = slices.Concat(u.queue[n:others], u.queue[:n], u.queue[others:])
	}
}

// noteNoBetter takes a candidate that has answered, and lost.
func (u *upgrade) noteNoBetter(c *candidate) {
	u.noBetter = append(u.noBetter, c)
	if u.isBrief && len(u.noBetter) >= briefTrials {
		u.queue = u.queue[:0]
	}
}

// dropFromQueue spares the candidate of the path in use, which may be nil, a trial.
func (u *upgrade) dropFromQueue(current *path) {
	u.queue = slices.DeleteFunc(u.queue, func(c *candidate) bool { return current != nil && c == current.candidate })
}

// next is asked whenever a packet is seen, so an idle tunnel needs no timer here.
func (u *upgrade) next(v view, lastActive time.Time) decision {
	active := when.Within(lastActive, time.Second, v.now)
	switch {
	case u.trial != nil:
		return u.trial.next(v)
	case v.state != connected || !v.current.control || v.current.isMember():
		return decision{}
	case active && u.queue == nil && when.Come(v.current.renewAt, v.now):
		return decision{action: tryToRenew, at: when.AtOnce()}
	case u.metered:
		return decision{}
	case len(u.queue) > 0:
		return decision{action: tryToEscape, candidate: u.queue[0], at: when.AtOnce()}
	case u.queue != nil:
		return decision{action: endReview, at: when.AtOnce()}
	case !active:
		return decision{} // an idle tunnel has nothing to gain
	}
	for _, c := range v.candidates {
		switch {
		case c == v.current.candidate && !v.current.isChain(): // any single flow is better than a chain
			return decision{}
		case c == v.current.candidate || c.NoControl:
		case when.Within(c.failedYoung, time.Second, v.now):
			return decision{action: tryToExplain, candidate: c, at: when.AtOnce()}
		case when.Come(c.returnAt, v.now):
			return decision{action: tryToReturn, candidate: c, at: when.AtOnce()}
		case when.Come(c.returnAt, v.now.Add(firstReturn/2)):
			return decision{} // or the tunnel would go there by way of a lesser one
		}
	}
	return decision{}
}

func (t *trial) next(v view) decision {
	p := t.path
	switch {
	case p.dropped || v.current == nil:
		return decision{action: failTrial, at: when.AtOnce()}
	case p.probes.Acks() == 0:
		return t.nextUnanswered(v)
	case t.purpose == toExplain:
		return decision{action: failTrial, at: when.AtOnce()}
	case t.purpose == toRenew:
		return decision{action: passRenewal, at: when.AtOnce()}
	case p.test == nil:
		return decision{action: startTests, at: when.AtOnce()}
	}
	at := p.test.EndsAt(&p.probes)
	if reference := v.current.test; reference != nil {
		at = when.All(at, reference.EndsAt(&v.current.probes))
	}
	return decision{action: judgeTrial, at: at}
}

// nextUnanswered repeats the join a few times, and then gives up.
func (t *trial) nextUnanswered(v view) decision {
	p := t.path
	timeout := max(v.current.probes.Timeout(), probe.FirstTimeout)
	giveUpAt := p.created.Add(patience + 5*v.current.meter.Lowest()) // not the queue that it may be slowed by
	switch {
	case t.purpose == toExplain && p.link != nil:
		giveUpAt = p.probes.UnansweredFor(2 * timeout)
	case t.purpose == toReturn && p.link == nil:
		giveUpAt = when.Never() // nobody waits, so a slow dial has its time
	case t.purpose == toReturn:
		giveUpAt = p.probes.UnansweredFor(patience + timeout)
	}
	return first(v.now,
		decision{action: failTrial, at: giveUpAt},
		decision{action: sendProbe, path: p, at: p.probes.AfterJoin(timeout)})
}
