package multiplexer

import (
	"time"

	"github.com/wgmux/wgmux/internal/session/probe"
	"github.com/wgmux/wgmux/internal/session/when"
)

// Limits on silence where there are no probes.
const (
	twoWayLimit = 2 * time.Second
	// WireGuard answers one-way traffic with a keepalive after 10 s.
	oneWayLimit = 12 * time.Second
	// retryWindow covers one retry of a handshake.
	retryWindow = 6 * time.Second
)

// Limits where there are probes.
const (
	// minProbeDelay is how long data may go unanswered before a probe asks.
	minProbeDelay = 120 * time.Millisecond
	// Inbound data does not show that ours arrives, so it is asked about too.
	confirmAfter = 2500 * time.Millisecond

	// At 5% loss each way, three probes in a row are lost once in a thousand
	// times, which only opens a few sockets; six, once in a million.
	lostToSuspect = 3
	lostToLeave   = probe.MaxLost
	// acksToJoin makes a new path prove itself while the old one stays silent,
	// so that heavy loss on a link that both share moves nothing.
	acksToJoin = 4
	// grace outlasts a queue of 500 ms that has filled between two probes.
	grace = 550 * time.Millisecond
	// flowingGrace applies while data still arrives.
	flowingGrace = 1500 * time.Millisecond
)

// health judges the path in use by what comes back on it, in three steps. When
// traffic gives cause, it is probed (probeAt). When the probes are lost, or there
// are none and it stays silent, it becomes suspect (suspectAt), and a race starts.
// It is left once another path answers and it still does not (leaveAt). A path
// without probes is also suspect for a time if it is lossy, or if the server
// repeats a handshake (distrust).
type health struct {
	traffic
	networkChanged time.Time
}

// probeAt returns when the path in use gets its next probe. WireGuard's
// unanswered initiation, if there is one, left at the given time.
func (h *health) probeAt(p *path, initiated, now time.Time) time.Time {
	log := &p.probes
	routine := h.routineProbeAt(p, now)
	if p.checksLeft > 0 {
		routine = when.Any(routine, log.AfterJoin(checkPace))
	}
	if p.isWatched && log.Misses() == 0 {
		routine = when.Any(routine, log.AfterJoin(watchPace))
	}
	if log.Misses() > 0 || !p.downlink {
		return when.Any(routine, h.followUpAt(p))
	}
	delay := max(minProbeDelay, log.Timeout())
	awaitsResponse := when.Within(initiated, time.Second+delay, now)
	wasStreaming := h.heardData.After(log.LastJoin()) && h.heardGap < time.Second
	return when.Any(routine,
		when.If(awaitsResponse, log.AfterJoin(2*delay)),
		when.If(wasStreaming, log.After(h.heardData, minProbeDelay+3*h.heardGap/2)),
		when.If(h.heardData.After(log.LastJoin()) && when.Within(h.heardData, time.Second, now), log.AfterJoin(confirmAfter)),
		log.After(when.All(h.unanswered, h.unconfirmed), delay),
		log.After(h.unconfirmed, confirmAfter))
}

// followUpAt returns when an exchange that has broken off is probed again, without
// waiting for the first answer. On a long path that saves most of a round trip.
func (h *health) followUpAt(p *path) time.Time {
	log := &p.probes
	brokeOff := h.heardGap < time.Second && when.Within(h.heardData, log.Timeout()+minProbeDelay, log.LastJoin())
	silent := !h.heard.After(log.LastJoin().Add(-minProbeDelay))
	early := p.downlink && log.Misses() < lostToSuspect && log.Timeout() > minProbeDelay
	return when.If(early && brokeOff && silent, log.AfterJoin(log.Timeout()/8))
}

// routineProbeAt is probeAt without regard to the traffic, for a member of a bond too.
func (h *health) routineProbeAt(p *path, now time.Time) time.Time {
	log := &p.probes
	switch {
	case log.Misses() > 0 || !p.downlink:
		return log.RetryAt(h.lastOut.After(log.LastJoin()))
	case when.Within(h.lastOut, time.Second, now) && p.isStalledMember():
		return log.AfterJoin(probe.MaxPace)
	default:
		return log.AfterJoin(probe.IdleAfter)
	}
}

// tryProbeAt returns when a path that may replace a suspect one gets its next probe.
// If the first few get no answer, the race's rounds repeat the join.
func tryProbeAt(p *path) time.Time {
	log := &p.probes
	if log.Joins() < acksToJoin {
		return log.AfterJoin(probe.MinPace)
	}
	proving := log.Acks() > 0 && log.Acks() < acksToJoin && log.Misses() < 2*acksToJoin
	return when.If(proving, log.AfterJoin(max(probe.MinPace, log.Timeout()/8)))
}

// suspectAt returns when p becomes suspect.
func (h *health) suspectAt(p *path, now time.Time) time.Time {
	if p.control {
		return h.probesLostAt(p)
	}
	return h.silentAt(now)
}

func (h *health) probesLostAt(p *path) time.Time {
	dataStopped := when.NotBefore(h.heard, minProbeDelay)
	return when.All(
		p.probes.LostAt(lostToSuspect),
		when.Any(dataStopped, p.probes.UnansweredFor(flowingGrace)))
}

func (h *health) silentAt(now time.Time) time.Time {
	if h.isDistrusted(now) {
		return when.AtOnce()
	}
	limit := twoWayLimit
	if when.Within(h.networkChanged, twoWayLimit, now) {
		limit /= 4
	}
	// The last packet of an exchange goes unanswered too, but is not insisted on.
	exchangeBroke := when.All(when.After(h.unanswered, limit), when.After(h.insisted, limit/2))
	return when.Any(when.If(h.twoWay, exchangeBroke), when.After(h.unanswered, oneWayLimit))
}

// distrust makes a path without probes suspect for a time, whatever comes in on it.
func (h *health) distrust(until time.Time, onlyLossy bool) {
	h.distrusted = until
	h.onlyLossy = onlyLossy
}

// isOnlyLossy reports whether a suspect path is known to carry data still.
func (h *health) isOnlyLossy(now time.Time) bool { return h.onlyLossy && h.isDistrusted(now) }

func (h *health) isDistrusted(now time.Time) bool { return now.Before(h.distrusted) }

// leaveAt returns when a suspect path, or nil, is left for one that is being tried.
func (h *health) leaveAt(from, to *path, now time.Time) time.Time {
	acks := to.probes.Acks()
	if from == nil || !from.control {
		return when.If(acks > 0, when.AtOnce())
	}
	// A path that was on trial may have had its answers before both were cut.
	answersAlone := when.Come(from.probes.LostAt(1), to.probes.LastAck())
	lost := when.If(acks >= acksToJoin && answersAlone, from.probes.LostAt(lostToLeave))
	if when.Within(h.networkChanged, time.Second, now) {
		return lost
	}
	return when.All(lost, from.probes.UnansweredFor(grace))
}
