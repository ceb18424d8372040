package multiplexer

import (
	"slices"
	"time"

	"github.com/wgmux/wgmux/internal/session/probe"
	"github.com/wgmux/wgmux/internal/session/when"
)

// The measures in which a filter may limit a flow.
const (
	inSeconds = iota
	inPackets // both ways
	inBytes   // likewise
	inBytesReceived
	measures
)

const (
	// So many deaths in a row make a cap, in each measure where the highest is within
	// agreement times the lowest.
	deathsToLearn = 3
	agreement     = 1.3
	// A flow that gets this many times as far as a cap has refuted it.
	refutation = 1.5
	// A flow is renewed from this share of a cap, and up to a quarter more.
	renewalShare = 0.6
)

// A wear is how far a flow has come, in each measure.
type wear [measures]float64

// leastCap is the smallest that renewal can keep ahead of. See caps.go for the rest.
var leastCap = wear{inSeconds: 1.5, inPackets: 2 * usualDepth, inBytes: 128e3, inBytesReceived: 64e3}

// An odometer has a flow's wear when it was last known to work.
type odometer struct {
	wear
	sent, received probe.Count
	age            time.Duration
}

func (o *odometer) note(sent, received probe.Count, age time.Duration) {
	bytesReceived := float64(received.Bytes - o.received.Bytes)
	o.wear[inSeconds] = age.Seconds()
	o.wear[inPackets] += float64(sent.Packets-o.sent.Packets) + float64(received.Packets-o.received.Packets)
	o.wear[inBytes] += float64(sent.Bytes-o.sent.Bytes) + bytesReceived
	o.wear[inBytesReceived] += bytesReceived
	o.age = age
	o.sent = sent
	o.received = received
}

// A deathLog learns a large cap, or one on age, from how one protocol's flows end on
// one network. Renewal prevents further evidence, so the cap lapses and is put to the
// test again: one more death then confirms it.
type deathLog struct {
	deaths  []wear // the last few
	last    time.Time
	lastOf  *candidate
	limit   wear    // zero in the measures where they do not agree
	stretch float64 // of renewalShare, from 0 to 1; drawn anew for each flow
}

func (l *deathLog) add(c *candidate, w wear, now time.Time) {
	if !when.Within(l.last, 2*memoryLasts, now) {
		l.deaths = nil
	}
	l.deaths = append(l.deaths[max(len(l.deaths)+1-deathsToLearn, 0):], w)
	l.last = now
	l.lastOf = c
	l.judge()
}

// retract takes the news that c's new flows do not answer either.
func (l *deathLog) retract(c *candidate) {
	if l.lastOf == c {
		l.lastOf = nil
		l.deaths = l.deaths[:len(l.deaths)-1]
		l.judge()
	}
}

func (l *deathLog) judge() {
	l.limit = wear{}
	if len(l.deaths) < deathsToLearn {
		return
	}
	for m := range measures {
		var values [deathsToLearn]float64
		for i, death := range l.deaths {
			values[i] = death[m]
		}
		lowest := slices.Min(values[:])
		if lowest >= leastCap[m] && slices.Max(values[:]) <= agreement*lowest {
			l.limit[m] = lowest
		}
	}
}

// noteSurvivor forgets a cap that a working flow has left behind in every measure.
func (l *deathLog) noteSurvivor(w wear) {
	for m, limit := range l.limit {
		if w[m] < refutation*limit {
			return
		}
	}
	if l.limit != (wear{}) {
		*l = deathLog{}
	}
}

// renewAt returns when to open p's successor. That is once all the measures that agree
// are near: a wrong guess then causes a death that corrects it, while a guess that is too
// careful would never be corrected.
func (l *deathLog) renewAt(p *path, now time.Time) time.Time {
	if l.limit == (wear{}) || !when.Within(l.last, memoryLasts, now) {
		return when.Never()
	}
	// The flow wears on while its successor opens, and is looked at only now and then.
	lead := (4*p.probes.RoundTrip() + 2*sampleInterval).Seconds()
	share := renewalShare * (1 + l.stretch/4)
	w := p.odometer.wear
	growth := 1 + lead/max(w[inSeconds], lead)
	for m := inPackets; m < measures; m++ {
		if growth*w[m] < share*l.limit[m] {
			return when.Never()
		}
	}
	age := share * l.limit[inSeconds]
	return p.created.Add(time.Duration(max(age-lead, age/2) * float64(time.Second)))
}
