package multiplexer

import (
	"slices"
	"time"

	"github.com/wgmux/wgmux/internal/session/control"
	"github.com/wgmux/wgmux/internal/session/probe"
	"github.com/wgmux/wgmux/internal/session/when"
)

const (
	// A path must be held at some rate for this long, so that the rate is its own.
	steadyAfter = 2 * time.Second
	watchPace   = steadyAfter / 2

	// Loss among few packets is looked into with some more probes, ever more rarely.
	checkProbes = 30
	checkPace   = 50 * time.Millisecond
	firstCheck  = 10 * time.Second
	lastCheck   = 2 * time.Minute

	// Without probes, a path that loses this share is tested by a short race.
	blindLoss    = 0.2
	blindPackets = 4
	blindRace    = 2 * time.Second
)

// measure takes what an ack tells of p.
func (s *selector) measure(p *path, join probe.Join, ack control.Message) {
	p.isWatched = false
	received := p.takeReceived()
	if s.health.heardLarge.Before(join.Left.Add(-minProbeDelay)) { // large ones came, but no longer do
		received.Largest = min(received.Largest, probe.MinPacket-1)
	}
	sample := p.probes.EchoSample(join, received, s.now)
	if ack.Measures() {
		sample = probe.NewSample(join, ack.Tally, received, s.now)
	}
	if p.test != nil {
		p.test.Add(sample)
		return
	}
	if p == s.current {
		s.allowance.earn(p.meter.BytesUntil(sample))
	}
	if largeVanish := p.meter.Add(sample); largeVanish {
		p.size.Recheck()
		p.largeVanished = s.now
	}
	if p != s.current || s.upgrade.queue != nil {
		return
	}
	q, known := p.meter.Recent()
	if known {
		s.noteQuality(p, q)
	}
	if (known || p.heavyLoss() > 0) && s.mayChoose() {
		s.review(p, q)
	}
}

func (s *selector) noteQuality(p *path, q probe.Quality) {
	p.candidate.quality = q
	if p.isChain() {
		s.checkChain(p, q)
	}
	here := s.networks.present()
	here.expire(s.now)
	here.noteQuality(q.Up.Rate, q.Down.Rate, p.meter.Lowest())
}

// heavyLoss returns what p's probes show of it, unless a full queue explains that.
func (p *path) heavyLoss() float64 {
	if isQueued(p.probes.RoundTrip(), p.meter.Lowest()) {
		return 0
	}
	return p.probes.HeavyLoss()
}

// mayChoose reports whether a move by choice is allowed, and has anything to gain.
func (s *selector) mayChoose() bool {
	active := when.Within(s.health.lastActive(), confirmAfter, s.now)
	return active && !s.upgrade.metered && !s.bonding.enabled() && s.allowance.mayEscape(s.now)
}

// review starts a comparison of the path in use with the others, if there is cause.
func (s *selector) review(p *path, q probe.Quality) {
	here := s.networks.present()
	c := complaintOf(q, p.meter.Lowest(), here.bestRoundTrip)
	p.hold.note(c, s.now)
	heavyLoss := p.heavyLoss()
	switch {
	case heavyLoss > 0: // the user's flows back off further with each second that we wait
		c.loss = max(c.loss, heavyLoss)
	case when.Within(p.hold.since, steadyAfter, s.now) || p.size.IsSearching():
		p.isWatched = here.wantsReview(c, s.now)
		return
	case isUnclear(q) && !c.isHeld() && c.loss < 2*lossyShare:
		s.check(p)
		return
	}
	cost := 3 * c.load().Cost(p.meter.Lowest()) // once alone, and then on both paths
	wanted := here.wantsReview(c, s.now)
	s.allowance.saving = wanted && !s.allowance.affords(cost, here.hasCollapsed(c))
	if wanted && !s.allowance.saving {
		s.log.Debug("comparing paths", "candidate", p.candidate.Name, "loss", c.loss, "quality", q)
		s.upgrade.complaint = c
		s.upgrade.queue = s.alternatives(heavyLoss > 0)
		s.upgrade.noBetter = nil
		s.upgrade.isBrief = !c.load().IsLight() && !here.hasCollapsed(c)
		if s.upgrade.isBrief {
			s.upgrade.skipAhead(briefTrials * here.fruitless)
		}
	}
}

func (s *selector) check(p *path) {
	if s.now.Before(p.checkAt) || !s.allowance.affords(0, false) {
		return
	}
	p.checksLeft = checkProbes
	p.checkAt = s.now.Add(s.dice.backoff(firstCheck, lastCheck, p.checks))
	p.checks++
	s.allowance.spend(2 * checkProbes * control.MinJoin)
}

// alternatives returns the candidates in the order of their record, and last a new
// flow of the one in use. A whole protocol may be slowed, so the second is of another,
// or in a hurry the first.
func (s *selector) alternatives(inAHurry bool) []*candidate {
	place := 1
	if inAHurry {
		place = 0
	}
	order := slices.DeleteFunc(s.raceOrder(), func(c *candidate) bool { return c == s.current.candidate || c.NoControl })
	if i := slices.IndexFunc(order, func(c *candidate) bool { return c.Protocol != s.current.candidate.Protocol }); i > place {
		other := order[i]
		order = slices.Insert(slices.Delete(order, i, i+1), place, other)
	}
	return append(order, s.current.candidate)
}

func (s *selector) endReview() {
	s.networks.present().noteNothingBetter(s.upgrade.complaint, s.dice, s.now)
	s.upgrade.queue = nil
}

// nextBlindSample measures a path without probes, while data comes in.
func (s *selector) nextBlindSample() decision {
	if s.current == nil || s.current.control {
		return decision{}
	}
	last := s.current.meter.Newest().At
	return decision{action: sampleBlindly, at: when.If(s.health.heardData.After(last), when.NotBefore(last, time.Second))}
}

// sampleBlindly can see loss on the downlink, but cannot test another path without
// moving there. So it lets a race do that, briefly and ever more rarely.
func (s *selector) sampleBlindly() {
	p := s.current
	p.meter.Add(probe.BlindSample(p.takeReceived(), s.now))
	q, known := p.meter.Recent()
	if !known {
		return
	}
	p.candidate.quality = q
	here := s.networks.present()
	lossy := q.Down.Lost >= blindPackets && q.Down.Loss() >= blindLoss
	// Under load the loss may be the link's own limit, and a race would cost more.
	light := q.Down.Rate < probe.LightRate && when.Within(s.health.lastData, time.Second, s.now)
	if lossy && light && s.state == connected && s.mayChoose() && !s.now.Before(here.reviewAt) {
		here.noteNothingBetter(complaint{loss: q.Down.Loss()}, s.dice, s.now)
		s.health.distrust(s.now.Add(blindRace), true)
	}
}
