package chain

import (
	"slices"
	"time"

	"github.com/wgmux/wgmux/internal/session/control"
	"github.com/wgmux/wgmux/internal/session/when"
	"github.com/wgmux/wgmux/transport"
)

const (
	// A pool keeps minPool legs ahead, and one more for each that was spent lately.
	minPool = 2
	maxPool = 24
	// maxLegs bounds a client's sockets for one direction, spent ones included.
	maxLegs = 96

	// linger is how long a spent leg stays open for what is still on its way.
	linger = time.Second
	// freshFor leaves time to replace a leg before its life ends.
	freshFor = life - 4*time.Second
	// answerTimeout ends a leg that the relay does not answer. The Leg is not
	// repeated, which would use up the flow.
	answerTimeout = 3 * time.Second
)

// A leg is the client's record of one flow.
type leg struct {
	down    bool
	flow    transport.ObfuscatedTransport // nil until the dial ends
	seq     uint64                        // of its Leg
	session control.SessionID             // likewise
	began   time.Time
	asked   time.Time
	outlet  *outlet // nil until the relay answers; for the downlink, a copy of the relay's

	staleAt time.Time // from when it is not counted on; zero while it dials
	closeAt time.Time // likewise
	retired bool
}

// A pool has the legs of one direction, and says when another is needed.
type pool struct {
	legs  []*leg
	spent []time.Time // when the last few were
}

// wantsLeg reports whether to open one. It takes about setup until it is of use.
func (p *pool) wantsLeg(setup time.Duration, now time.Time) bool {
	wanted := minPool
	for _, at := range p.spent {
		if now.Sub(at) < max(4*setup, linger/2) {
			wanted++
		}
	}
	for _, l := range p.legs {
		if !when.Come(l.staleAt, now) {
			wanted--
		}
	}
	return wanted > 0 && len(p.legs) < maxLegs
}

// retire takes a leg on which nothing more will be sent.
func (p *pool) retire(l *leg, now time.Time) {
	if l.retired {
		return
	}
	l.retired = true
	l.staleAt = now
	l.closeAt = now.Add(linger)
	if l.outlet.used {
		p.spent = append(p.spent[max(len(p.spent)+1-(maxPool-minPool), 0):], now)
	}
}

// doubt stops counting on the legs that are ready, and leaves them open.
func (p *pool) doubt(now time.Time) {
	for _, l := range p.legs {
		if l.outlet != nil {
			l.staleAt = now
		}
	}
}

func (p *pool) remove(l *leg) {
	p.legs = slices.DeleteFunc(p.legs, func(other *leg) bool { return other == l })
}

// nextChange returns when a leg goes stale or is to be closed.
func (p *pool) nextChange(now time.Time) (next time.Time) {
	for _, l := range p.legs {
		next = when.Any(next, l.closeAt, when.If(l.staleAt.After(now), l.staleAt))
	}
	return next
}
