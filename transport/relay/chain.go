package relay

import (
	"sync"

	"github.com/wgmux/wgmux/internal/session/chain"
	"github.com/wgmux/wgmux/internal/session/control"
)

// maxChains is the most of a session's flows that are chains. The oldest spare one goes.
const maxChains = 4

// A chained is what stands in for a listener's flow, under a flow that is a chain.
type chained struct {
	chain.Server
	id         uint32 // of the path
	whole      *flow
	delivering sync.Mutex // legs are read in parallel, but a flow's batches must not overlap
}

// A leg is a listener's flow that belongs to a chain.
type leg struct {
	*chain.ServerLeg
	chain  *chained
	secret *secret
}

// addLeg answers only a session that is admitted, and with no more than it has sent.
func (r *Relay) addLeg(f *flow, m control.Message, sealedBy *secret, size int) {
	c := r.sessions[m.Session]
	_, isChain := f.Flow.(*chained)
	admitted := c != nil && c.answered() && c.session.secret == sealedBy
	if !admitted || isChain || f.client.Load() != nil {
		return
	}
	s := c.session
	if !s.acceptSeq(m.Seq) {
		r.stats.Replayed++
		return
	}
	s.sent++
	ch := r.chainFor(c, f, m.Path)
	l := &leg{ServerLeg: ch.Add(f.Flow, m.Downlink), chain: ch, secret: sealedBy}
	f.leg.Store(l)
	f.setKey(c.key)
	ack := control.Message{Kind: control.LegAck, Session: s.id, Path: m.Path, Seq: s.sent, Challenge: l.Challenge, Acked: m.Seq}
	if packet := s.seal(ack, min(size, control.MaxSize)-16*r.random.IntN(3)); len(packet) <= size {
		f.send(packet)
	}
}

// chainFor returns the chain for one of c's paths, which f is to be a leg of.
func (r *Relay) chainFor(c *client, f *flow, id uint32) *chained {
	var spare []*flow
	for _, other := range c.flows {
		ch, isChain := other.Flow.(*chained)
		if isChain && ch.id == id {
			return ch
		}
		if isChain && other != c.downlink.Load() {
			spare = append(spare, other)
		}
	}
	if len(spare) >= maxChains-1 {
		r.closeFlow(spare[0])
	}
	ch := &chained{id: id}
	ch.whole = &flow{Flow: ch, relay: r, listener: f.listener}
	r.addPath(c, ch.whole)
	return ch
}

func (l *leg) deliver(packets [][]byte) {
	if !l.Down {
		l.chain.delivering.Lock()
		defer l.chain.delivering.Unlock()
		l.chain.whole.Deliver(packets)
		return
	}
	for _, p := range packets {
		if m, ok := l.secret.Value.Open(p); ok && m.Kind == control.Grant {
			l.chain.Grant(l.ServerLeg, m)
		}
	}
}
