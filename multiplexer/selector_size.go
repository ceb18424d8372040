package multiplexer

import (
	"cmp"
	"net/netip"

	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/internal/session/probe"
	"github.com/wgmux/wgmux/internal/session/when"
)

// smallestMTU is IPv6's, and the least that TCP is asked to keep to.
const smallestMTU = 1280

// dialMTU returns the path MTU for a new path of c. A stream cannot be probed,
// since one segment that is too large stops all that follow. So once a stream on
// this network has stalled, for whatever reason, the next ones use small segments.
func (s *selector) dialMTU(c *candidate) int {
	here := s.networks.present()
	here.expire(s.now)
	switch {
	case c.Protocol != firewall.TCP:
		return s.pathMTU
	case here.smallSegments:
		return smallestMTU
	}
	return max(min(s.pathMTU, cmp.Or(here.pathMTU, s.pathMTU)), smallestMTU)
}

// noteStuckStreams looks for streams that have gone silent.
func (s *selector) noteStuckStreams() {
	for _, p := range s.paths.all {
		isSuspect := p == s.current && s.state == suspect && p.endpoint.Protocol == firewall.TCP
		if isSuspect || p.isStuckOpening(s.now) {
			s.networks.present().smallSegments = true
		}
	}
}

// socketOpened takes the local address of p's socket, and the MTU of its route or zero.
func (s *selector) socketOpened(p *path, source netip.Addr, routeMTU int) {
	p.socketOpened = s.now
	p.sockets++
	p.candidate.isPooled = p.candidate.isPooled || (p.sockets > 1 && !p.isChain())
	p.routeMTU = routeMTU
	if p.candidate.Device == "" && !source.IsLoopback() {
		s.networks.noteSource(source)
	}
}

// startSizing starts p at the uplink's MTU, or at what another path has found.
func (s *selector) startSizing(p *path) {
	if p.endpoint.Protocol == firewall.TCP {
		return
	}
	top := min(s.pathMTU, cmp.Or(p.routeMTU, s.pathMTU))
	guess := cmp.Or(s.networks.present().pathMTU, top)
	p.size = probe.NewSizeSearch(p.spec().MaxPacket(guess), p.spec().MaxPacket(top))
}

// nextSizeProbe searches on the paths that carry the tunnel, unless that is idle.
func (s *selector) nextSizeProbe() (next decision) {
	for _, p := range s.paths.all {
		active := when.Within(s.health.lastActive(), confirmAfter, s.now) || when.Within(p.largeVanished, linger, s.now)
		ready := active && p.downlink && p.test == nil && s.state == connected && !s.view().isTry(p)
		next = first(s.now, next,
			decision{action: loseSizeProbe, path: p, at: p.size.TimeoutAt(&p.probes)},
			decision{action: sendSizeProbe, path: p, at: when.If(ready, p.size.ProbeAt(&p.probes))})
	}
	return next
}

func (s *selector) sendSizeProbe(p *path) {
	join := s.newJoin(p)
	size := p.size.Probe(join.Seq, s.now)
	s.sendControl(p, join, size-p.candidate.ControlOverhead)
	s.sendJoin(p, anySize)
}

func (s *selector) loseSizeProbe(p *path) {
	if tooLarge := p.size.Timeout(&p.probes, s.now); tooLarge {
		p.meter.Restart() // those losses say nothing of the path
	}
	s.applySize(p)
}

func (s *selector) takeSizeProbe(p *path, acked uint64, size int) {
	if answered := p.size.Take(acked, size+p.candidate.ControlOverhead, s.now); answered {
		s.applySize(p)
	}
}

// applySize makes both ends split what p cannot carry whole.
func (s *selector) applySize(p *path) {
	if !p.size.IsSearching() && p == s.current {
		here := s.networks.present()
		here.pathMTU = 0
		if p.size.IsNarrow() {
			here.pathMTU = p.measuredMTU()
		}
	}
	s.log.Debug("probed the MTU", "candidate", p.candidate.Name, "largest", p.size.Limit(), "searching", p.size.IsSearching())
	p.candidate.mtu = p.tunnelMTU()
	s.effects.noteMTU(s.mtu())
	limit := int32(p.size.Limit())
	if p.measures && p.splitAbove.Load() != limit {
		p.splitAbove.Store(limit)
		s.sendJoin(p, anySize)
	}
}

// mtu returns the largest for the WireGuard interface that suits every candidate,
// and that the paths in use carry whole.
func (s *selector) mtu() int {
	mtu := s.candidates.mtu(s.pathMTU)
	for _, p := range s.paths.all {
		if !s.view().isTry(p) && p.size.Found() > 0 {
			mtu = min(mtu, p.tunnelMTU())
		}
	}
	return mtu
}
