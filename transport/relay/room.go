package relay

import (
	"github.com/wgmux/wgmux/internal/carrier/fair"
	"github.com/wgmux/wgmux/internal/host/descriptors"
)

const (
	// A full relay makes room for this many newcomers at once at the cost of
	// anonymous clients. So that is all the harm that strangers can do those.
	probation = 8
	// A source keeps this many anonymous clients, however full the relay is.
	anonymousKept = 8
)

// A standing is what decides whether a client keeps its socket.
type standing struct {
	source     fair.Source // of its first flow
	peer       *peer       // nil until WireGuard answers
	ignored    int         // initiations since the last response
	passedOver int         // times that it was too active to be displaced
}

// unansweredLimit is a quarter of the room. A client over TCP takes two
// descriptors, and a listener that has none left can admit nobody.
func unansweredLimit(maxClients int) int {
	return int(min(uint64(maxClients), descriptors.Limit()/2) / 4)
}

// source returns where f comes from. A stream may know who is behind a proxy.
func (f *flow) source() fair.Source {
	if stream, ok := f.Flow.(interface{ Source() fair.Source }); ok {
		return stream.Source()
	}
	return fair.From(f.RemoteAddr().Addr())
}

// makeRoom drops the client with the least claim to its socket, if any has so
// little. A client that WireGuard speaks to under a known key never goes.
func (r *Relay) makeRoom() {
	waiting := r.unanswered.Len()
	switch {
	case waiting > r.maxUnanswered:
		r.drop(r.unanswered.Payer())
	case r.peers.left.Len() > 0:
		r.displace(r.peers.left.Payer())
	case waiting < probation && r.peers.hoarded():
		r.displace(r.peers.quietAnonymous())
	case waiting > 0:
		r.drop(r.unanswered.Payer())
	}
}

// displace drops a client that WireGuard has answered.
func (r *Relay) displace(c *client) {
	r.stats.Displaced++
	r.drop(c)
}

// hoarded reports whether a source has many anonymous clients. They may all be
// one peer's, which makes a handshake from each new port.
func (t *peerTable) hoarded() bool {
	c := t.anonymous.Payer()
	return c != nil && t.anonymous.Load(0, c.source) > anonymousKept
}

// quietAnonymous passes over clients that have sent since they were last looked
// at. If the first few all have, it takes the one that has done so least often.
func (t *peerTable) quietAnonymous() (quietest *client) {
	for range anonymousKept {
		c := t.anonymous.Payer()
		if !c.takeActivity() {
			return c
		}
		c.passedOver++
		t.anonymous.Add(c, 0, c.source)
		if quietest == nil || c.passedOver <= quietest.passedOver {
			quietest = c
		}
	}
	return quietest
}

// takeActivity reports whether c has sent since the last call or sweep.
func (c *client) takeActivity() (active bool) {
	for _, f := range c.flows {
		if wasActive := f.active.Swap(false); wasActive {
			active = true
			// The next sweep makes these zero, as it would have on finding the flag.
			f.idle = -1
			c.idle = -1
		}
	}
	return active
}
