package congestion

import (
	"testing"
	"time"
)

const (
	tick     = 5 * time.Millisecond
	shortest = 80 * time.Millisecond
	buffer   = 50 * time.Millisecond
	segment  = 1400
)

// A link has a sender that offers all that the brake allows, up to a rate.
type link struct {
	Brake
	rate, offer float64       // bytes a second
	loss        float64       // by chance
	jitter      time.Duration // delay that is no queue of ours

	now                   time.Time
	queued                float64 // bytes
	sent, resent, arrived float64 // segments
}

// run returns the shares of the link that were used, and of the segments that were lost.
func (l *link) run(d time.Duration) (used, lost float64) {
	before := *l
	for end := l.now.Add(d); l.now.Before(end); l.now = l.now.Add(tick) {
		rate := l.offer
		if limit := l.Limit(l.reading()); limit > 0 && limit < rate {
			rate = limit
			l.NoteWait()
		}
		bytes := rate * tick.Seconds()
		l.queued += bytes * (1 - l.loss)
		left := min(l.queued, l.rate*tick.Seconds())
		overflow := max(l.queued-left-l.rate*buffer.Seconds(), 0)
		l.queued -= left + overflow
		l.sent += bytes / segment
		l.resent += (bytes*l.loss + overflow) / segment
		l.arrived += left / segment
	}
	return (l.arrived - before.arrived) * segment / d.Seconds() / l.rate, (l.resent - before.resent) / (l.sent - before.sent)
}

func (l *link) reading() Reading {
	queue := time.Duration(l.queued / l.rate * float64(time.Second))
	return Reading{
		At: l.now, RoundTrip: shortest + l.jitter + queue, Shortest: shortest,
		Bytes: uint64(l.sent) * segment, Sent: uint32(l.sent), Resent: uint32(l.resent), Arrived: uint32(l.arrived),
	}
}

func newLink(rate, offer float64) *link { return &link{rate: rate, offer: offer, now: time.Unix(1, 0)} }

func TestEndsAFloodAndFollowsTheLink(t *testing.T) {
	for _, loss := range []float64{0, 0.02} {
		l := newLink(0, 0)
		l.loss = loss
		for _, rate := range []float64{250e3, 1250e3, 500e3, 12e6} {
			l.rate = rate
			l.offer = 2.9 * rate
			l.run(3 * time.Second)
			if used, lost := l.run(10 * time.Second); used < 0.93 || lost > loss+0.02 {
				t.Errorf("at %v bytes a second and a loss of %v, it used %.2f and lost %.3f", rate, loss, used, lost)
			}
		}
	}
}

func TestStaysOffOnARadio(t *testing.T) {
	l := newLink(12e6, 100e3)
	l.loss = 0.03
	l.jitter = 40 * time.Millisecond
	l.run(10 * time.Second)
	l.offer = l.rate
	if used, _ := l.run(time.Second); used < 0.95 {
		t.Errorf("a download after a call used %.2f of the link", used)
	}
}

func TestAQueueOfOthersDoesNotStarveIt(t *testing.T) {
	l := newLink(500e3, 1500e3)
	l.jitter = 100 * time.Millisecond
	l.run(5 * time.Second)
	if used, _ := l.run(time.Minute); used < 0.8 {
		t.Errorf("it used %.2f of the link", used)
	}
}

func TestGoesOffAfterAPause(t *testing.T) {
	l := newLink(250e3, 750e3)
	l.run(3 * time.Second)
	if l.Limit(l.reading()) == 0 {
		t.Fatal("a flood did not bring it on")
	}
	l.offer = 1e3
	l.run(releaseAfter + time.Second)
	if limit := l.Limit(l.reading()); limit != 0 {
		t.Errorf("it still limits to %.0f bytes a second", limit)
	}
}
