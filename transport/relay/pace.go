package relay

import "time"

// A socket takes tens of microseconds to open and close, in the goroutine that
// reads a whole listener. So once many clients are unanswered, each kind of
// first packet may open 1000 a second, and take a tenth of the time. Data,
// which anyone can make, thus cannot use up the share of initiations.
const (
	crowdedAbove = 256
	paceInterval = time.Millisecond
	paceDuty     = 10
	paceBurst    = 200 * time.Millisecond
	// heavyLoad is the load at which a taker must leave a quarter of the burst.
	heavyLoad = 16
)

// freeInitiations is one initiation, and the one that answers a cookie reply.
const freeInitiations = 2

// A pace is a token bucket.
type pace struct{ next time.Time }

// allows keeps up to half of the burst from a taker, the more the higher its
// load. So a flood gets only the tokens that nobody else wants.
func (p *pace) allows(now time.Time, load int) bool {
	reserve := paceBurst / 2 * time.Duration(load) / time.Duration(load+heavyLoad)
	return !p.next.Add(reserve).After(now)
}

// charge pays for work that began at start.
func (p *pace) charge(start time.Time) { p.spend(start, max(paceInterval, paceDuty*time.Since(start))) }

func (p *pace) spend(now time.Time, cost time.Duration) {
	if full := now.Add(-paceBurst); p.next.Before(full) {
		p.next = full
	}
	p.next = p.next.Add(cost)
}

// mayInitiate paces the initiations of clients that WireGuard keeps ignoring.
// Each costs WireGuard a key exchange, and a flood of them makes it put
// everybody off with cookies.
func (r *Relay) mayInitiate(c *client) bool {
	c.ignored = min(c.ignored+1, 1<<16)
	if c.ignored <= freeInitiations {
		return true
	}
	now := time.Now()
	if !r.retryShare.allows(now, c.ignored) {
		r.stats.Refused++
		return false
	}
	r.retryShare.charge(now)
	return true
}
