package bond

import "time"

const (
	// rttMemory is half the time in which a longer route is accepted as such.
	rttMemory  = 30 * time.Second
	rateMemory = 100 * time.Millisecond
)

// An estimate is what the reports have shown of a path.
type estimate struct {
	rtt      time.Duration    // smoothed; zero until measured
	minRTTs  [2]time.Duration // in this rttMemory, and the last
	minSince time.Duration

	base    time.Duration    // the one-way delay without a queue, plus the clocks' offset
	queues  [3]time.Duration // the newest waits at the bottleneck
	arrived time.Duration    // on the other end's clock

	rate, topRate float64       // of the bottleneck, in bytes a second
	timed         time.Duration // how much rate rests on
}

// A sample is what one report shows.
type sample struct {
	bytes         int // that have arrived since the last
	lost          bool
	peak          int // of the bytes in flight
	rtt           time.Duration
	sent, arrived time.Duration // the newest packet, on the two clocks
}

func (e *estimate) minRTT() time.Duration { return min(e.minRTTs[0], e.minRTTs[1]) }

func (e *estimate) measure(now time.Duration, s sample) {
	oneWay := s.arrived - s.sent
	if e.rtt == 0 {
		e.rtt = s.rtt
		e.minRTTs = [2]time.Duration{s.rtt, s.rtt}
		e.minSince = now
		e.base = oneWay
		e.arrived = s.arrived
	}
	if now-e.minSince > rttMemory {
		e.minRTTs = [2]time.Duration{s.rtt, e.minRTTs[0]}
		e.minSince = now
	}
	e.rtt += (s.rtt - e.rtt) / 4
	e.minRTTs[0] = min(e.minRTTs[0], s.rtt)
	// One way cannot queue for longer than both, which takes out the clocks' drift.
	e.base = max(min(e.base, oneWay), oneWay-(s.rtt-e.minRTT()))
	e.queues = [3]time.Duration{oneWay - e.base, e.queues[0], e.queues[1]}
	e.measureRate(s.bytes, s.arrived-e.arrived)
	e.arrived = s.arrived
}

// measureRate believes a low rate only if the link was busy throughout.
func (e *estimate) measureRate(bytes int, span time.Duration) {
	if span <= 0 {
		return
	}
	rate := float64(bytes) / span.Seconds()
	if busy := min(e.queues[0], e.queues[1]) > target/4 && span < 2*e.queues[0]+eagerReport; busy {
		e.timed = min(e.timed+span, rateMemory)
	} else if rate < e.rate {
		return
	}
	e.rate += (rate - e.rate) * min(float64(span)/float64(max(e.timed, 2*eagerReport)), 1)
	e.topRate = max(e.topRate, e.rate)
}
