package multiplexer

import (
	"cmp"
	"errors"
	"net"
	"slices"

	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/internal/session/probe"
	"github.com/wgmux/wgmux/internal/session/split"
)

func (s *selector) status() Status {
	status := Status{
		State: Idle, MTU: s.mtu(),
		Commits: s.commits, Dropped: s.paths.totalDiscarded(), Oversize: s.oversize,
	}
	status.Narrow = status.MTU < s.candidates.mtu(s.pathMTU)
	if p := s.current; p != nil {
		status.Selected = p.candidate.Name
		status.Endpoint = p.endpoint
		status.RoundTrip = p.probes.RoundTrip()
		status.Reason = s.reason
		status.Splits = p.splitAbove.Load() >= split.MinLimit || p.endpoint.Protocol == firewall.TCP
	}
	switch {
	case s.race != nil:
		status.State = Racing
	case s.state == connected:
		status.State = Connected
	}
	for _, c := range s.candidates.all {
		status.Candidates = append(status.Candidates, s.statusOf(c))
	}
	return status
}

func (s *selector) statusOf(c *candidate) CandidateStatus {
	status := CandidateStatus{Name: c.Name, State: s.stateOf(c), Quality: publicQuality(c.quality)}
	status.Quality.MTU = c.mtu
	if c.err != nil {
		status.Error = withoutPorts(c.err)
	}
	for _, p := range s.paths.all {
		if p.candidate == c && p.isMember() {
			status.State, status.Bonded = memberStatus(p)
		}
		inUse := p == s.current || p.isMember()
		if p.candidate == c && inUse && p.isChain() {
			status.Chained = true
		}
	}
	return status
}

func (s *selector) stateOf(c *candidate) State {
	inSteadyBond := s.bonding.enabled() && s.current != nil && s.race == nil
	switch {
	case inSteadyBond && c.tier() > s.current.candidate.tier():
		return Standby
	case s.state.trusted() && s.current.candidate == c:
		return Connected
	case c.err != nil:
		return Failed
	case s.isTrying(c):
		return Racing
	case c.earlyFailures > 0:
		return Cut
	case c.silent:
		return Silent
	}
	return Idle
}

func (s *selector) isTrying(c *candidate) bool {
	allCount := s.race != nil || s.bonding.enabled()
	counts := func(p *path) bool { return p.candidate == c && (allCount || s.upgrade.isTrying(p)) }
	return c.lookup != unwanted || slices.ContainsFunc(s.paths.all, counts)
}

func publicQuality(q probe.Quality) Quality {
	return Quality{RoundTrip: q.RoundTrip, SendRate: 8 * q.Up.Rate, ReceiveRate: 8 * q.Down.Rate, SendLoss: q.Up.Loss(), ReceiveLoss: q.Down.Loss()}
}

func memberStatus(p *path) (State, *BondStatus) {
	m := p.member.Load().Status()
	status := &BondStatus{cmp.Or(m.RoundTrip, p.probes.RoundTrip()), 8 * m.SendRate, 8 * m.ReceiveRate, m.SendLoss, m.ReceiveLoss}
	switch {
	case p.probes.Misses() >= lostToSuspect && m.Silence > grace:
		return Silent, status
	case m.LeftOut:
		return LeftOut, status
	default:
		return Connected, status
	}
}

// withoutPorts leaves out the source port, which differs at every try.
func withoutPorts(err error) string {
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Source != nil && op.Error() == err.Error() {
		return op.Err.Error()
	}
	return err.Error()
}
