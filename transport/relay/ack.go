package relay

import "github.com/wgmux/wgmux/internal/session/control"

// A dueAck waits for the relay's lock to be released. Sealing and sending it take
// longer than all else that a join does.
type dueAck struct {
	flow    *flow
	session *session
	message control.Message
	size    int
}

// ackNewest answers the one join that cannot be a replay of an older one.
func (r *Relay) ackNewest(c *client) {
	for _, f := range c.flows {
		if f.path.seq == c.session.newest {
			r.ack(c, f, nil)
		}
	}
}

// ack takes effect in unlockAndAck.
func (r *Relay) ack(c *client, f *flow, response []byte) {
	s := c.session
	s.sent++
	size := f.path.size
	if size <= control.MaxSize { // a larger join tests the MTU, both ways
		size -= 16 * r.random.IntN(4)
	}
	ack := control.Message{
		Kind: control.Ack, Session: s.id, Path: f.path.id, Seq: s.sent,
		Challenge: f.path.challenge, Handshake: response,
		Acked: f.path.seq, Downlink: c.downlink.Load() == f || f.member.Load() != nil, Digest: r.catalogueFor(c),
	}
	if f.path.measures {
		r.addMeasures(&ack, c, f)
	}
	if f.path.chains {
		ack.Capabilities |= control.Chaining
	}
	r.acks = append(r.acks, dueAck{f, s, ack, size})
}

// unlockAndAck releases the lock for whoever may have called ack.
func (r *Relay) unlockAndAck() {
	acks := r.acks
	r.acks = nil
	r.mu.Unlock()
	for _, a := range acks {
		a.flow.send(a.session.seal(a.message, a.size))
	}
}
