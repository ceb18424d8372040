package multiplexer

import (
	"time"

	"github.com/wgmux/wgmux/internal/session/control"
)

const (
	// minProbeDelay is how long data may go unanswered before a probe asks.
	minProbeDelay = 120 * time.Millisecond
	minTimeout    = 50 * time.Millisecond
	firstTimeout  = 300 * time.Millisecond // before the round trip is measured
	minPace       = 20 * time.Millisecond
	maxPace       = 250 * time.Millisecond // while WireGuard is sending
	// Inbound data does not show that ours arrives, so it is asked about too.
	confirmAfter = 2500 * time.Millisecond
	// With jitter this is 20 to 25 s, below the 30 s of short NAT mappings.
	idleAfter = 20 * time.Second
)

// probing is a path's record of joins and acknowledgements.
type probing struct {
	// Ring holds enough joins for a round trip of 600 ms at minPace.
	ring [32]struct {
		seq  uint64
		sent time.Time
	}
	joins    int
	lastJoin time.Time
	stretch  float64 // of the wait after lastJoin, from 1 to 1.25

	misses  int                    // joins since the last acknowledgement
	unacked [lostToLeave]time.Time // when the first of those left

	acks      int
	lastAcked uint64
	rtts      [2]time.Duration // the newest samples
	challenge control.Challenge
	downlink  bool // the relay sends the session's data here
}

// timeout is how long an acknowledgement may take. Samples are seconds apart,
// so an average would lag far behind a queue.
func (p *probing) timeout() time.Duration {
	if p.acks == 0 {
		return firstTimeout
	}
	rtt := max(p.rtts[0], p.rtts[1])
	return max(rtt+rtt/4+minPace, minTimeout)
}

// sendJoin sends a join, padded to size or at random.
func (m *machine) sendJoin(p *path, size int) {
	m.join.Seq++
	join := m.join
	join.Path = p.id
	if p == m.current || p.enlisted() {
		join.Challenge, join.Members = p.challenge, m.members()
	}
	if p == m.current {
		m.traffic.unconfirmed = time.Time{}
	}
	if h := &m.handshake; h.initiation != nil && (p == m.current || m.race != nil) {
		join.Handshake, p.greeted = h.initiation, true
	}
	slot := &p.ring[p.joins%len(p.ring)]
	slot.seq, slot.sent = join.Seq, m.now
	if p.misses < len(p.unacked) {
		p.unacked[p.misses] = m.now
	}
	p.joins, p.misses, p.lastJoin, p.stretch = p.joins+1, p.misses+1, m.now, 1+m.random.Float64()/4
	if size == 0 {
		size = 112 + len(join.Handshake) + m.random.IntN(192)
	}
	m.sendBatch(p, [][]byte{m.box.Seal(join, size)})
}

// takeControl returns WireGuard's response, if the message carries one.
func (m *machine) takeControl(p *path, packet []byte) (response []byte) {
	message, ok := m.box.Open(packet)
	switch {
	case !ok || !p.control || message.Session != m.join.Session || message.Path != p.id:
		return nil
	case message.Kind == control.Report && p.enlisted():
		p.member.Load().TakeReport(message)
	case message.Kind == control.Chunk:
		m.takeChunk(message)
	case message.Kind == control.Ack && message.Acked > p.lastAcked:
		m.takeAck(p, message)
	}
	return message.Handshake // a join that waited for one is acknowledged twice
}

func (m *machine) takeAck(p *path, ack control.Message) {
	rtt := firstTimeout * 4 // so old that the ring has lost it
	for _, join := range p.ring {
		if join.seq == ack.Acked {
			rtt = m.now.Sub(join.sent)
		}
	}
	if p.acks++; p.acks <= 2 {
		p.rtts[0] = rtt // the first may have waited for WireGuard, so the second replaces it
	}
	p.rtts = [2]time.Duration{rtt, p.rtts[0]}
	challenged := ack.Challenge != p.challenge
	p.lastAcked, p.misses, p.challenge, p.downlink = ack.Acked, 0, ack.Challenge, ack.Downlink
	p.candidate.err = nil
	if challenged && p.enlisted() {
		m.enlist(p)
	}

	if p == m.current {
		m.doubt, p.downlink = false, p.downlink && ack.Acked > m.bond.changedAt
		if m.catalogue == nil || *m.catalogue != ack.Digest {
			m.catalogue, m.changed = new(ack.Digest), true
		}
	}
	if challenged && !p.downlink && (p == m.current || p.enlisted()) {
		m.sendJoin(p, 0) // a NAT has moved us, or the relay has restarted
	}
}

// probe sends p's next join if that is due.
func (m *machine) probe(p *path) {
	for p.control && p.link != nil && !p.dropped && m.probeDue(p) {
		if old := m.current; old != nil && old != p && old.control && !p.enlisted() {
			m.sendJoin(old, 0) // first, for the last place in a queue; see acksToJoin
		}
		m.sendJoin(p, 0)
		m.due(m.now.Add(minPace)) // watch has not seen these joins
	}
}

func (m *machine) probeDue(p *path) bool {
	waited := func(since time.Time, d time.Duration) bool {
		return m.after(since, time.Duration(float64(d)*p.stretch))
	}
	t, tried := &m.traffic, p != m.current && !p.enlisted()
	switch {
	case tried && m.race == nil:
		return false // an audition paces itself, and so does a bond's recruit
	case tried && p.acks > 0 && p.acks < acksToJoin && m.doubt && p.misses < 2*acksToJoin:
		return waited(p.lastJoin, max(minPace, p.timeout()/8))
	case tried:
		return false // each round repeats the join
	case p.misses == 1 || p.misses == 0 && !p.downlink:
		return waited(p.lastJoin, p.timeout())
	case p.misses > 1:
		limit := idleAfter
		if t.lastOut.After(p.lastJoin) {
			limit = max(maxPace, p.timeout()/4)
		}
		return waited(p.lastJoin, min(max(minPace, p.timeout()/4, p.lastJoin.Sub(p.unacked[0])/10), limit))
	}
	if m.within(t.lastOut, time.Second) && p.stalled() && waited(p.lastJoin, maxPace) {
		return true
	}
	if p != m.current {
		return waited(p.lastJoin, idleAfter)
	}
	delay := max(minProbeDelay, p.timeout())
	if h := &m.handshake; h.initiation != nil && m.within(h.sent, time.Second+delay) && waited(p.lastJoin, 2*delay) {
		return true // the response may have been lost
	}
	streaming := t.heardData.After(p.lastJoin) && t.heardGap < time.Second
	unanswered := !t.unanswered.IsZero() && !t.unconfirmed.IsZero()
	return unanswered && waited(latest(t.unanswered, t.unconfirmed), delay) ||
		streaming && waited(t.heardData, delay+2*t.heardGap) ||
		waited(t.unconfirmed, confirmAfter) ||
		waited(p.lastJoin, idleAfter)
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
