package relay

import (
	"math"
	"sync/atomic"
	"time"

	"github.com/wgmux/wgmux/internal/session/control"
	"github.com/wgmux/wgmux/internal/session/probe"
	"github.com/wgmux/wgmux/internal/session/split"
)

// fillerInterval lets a session test two paths at the highest rate that clients do.
const fillerInterval = 80 * time.Microsecond

// A gauge is the relay's half of measuring a path, and of fitting packets to it.
type gauge struct {
	in, out   probe.Counter
	maxPacket atomic.Int32 // as the client has asked; zero for no limit
	joiner    split.Joiner // for Deliver alone
}

// Send counts a batch for the client, and splits what is too large for the path.
func (f *flow) Send(packets [][]byte) error {
	f.gauge.out.Add(packets)
	return split.Send(f.Flow, packets, int(f.gauge.maxPacket.Load()))
}

// addMeasures tells a client what has crossed f.
func (r *Relay) addMeasures(ack *control.Message, c *client, f *flow) {
	in := f.gauge.in.Count()
	out := f.gauge.out.Count()
	ack.Capabilities = control.Measuring
	ack.Anchor = c.anchor
	ack.Tally = control.Tally{
		PacketsIn: in.Packets, BytesIn: in.Bytes, PacketsOut: out.Packets, BytesOut: out.Bytes,
		LargestIn: uint16(min(f.gauge.in.TakeLargest(), math.MaxUint16)),
		Clock:     uint32(time.Since(c.session.began).Milliseconds()),
	}
}

// pull sends the load that a client tests a path with.
func (r *Relay) pull(f *flow, m control.Message) {
	s, first := r.reserveFillers(f, m)
	if s == nil {
		return
	}
	fillers := make([][]byte, min(m.Fillers, control.MaxFillers))
	for i := range fillers {
		filler := control.Message{Kind: control.Filler, Session: s.id, Path: m.Path, Seq: first + uint64(i)}
		fillers[i] = s.seal(filler, min(int(m.FillerSize), control.MaxSize))
	}
	f.send(fillers...)
}

// reserveFillers returns the session and the first filler's number, or nil if m
// is to be ignored. It must echo the path's challenge, so that the larger answer
// cannot be aimed at a stranger.
func (r *Relay) reserveFillers(f *flow, m control.Message) (s *session, first uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	c := f.client.Load()
	inSession := c != nil && c == r.sessions[m.Session] && c.answered()
	if !inSession || f.path.seq == 0 || m.Challenge != f.path.challenge {
		return nil, 0
	}
	s = c.session
	if !s.acceptSeq(m.Seq) {
		r.stats.Replayed++
		return nil, 0
	}
	now := time.Now()
	if !s.pulls.allows(now, 0) {
		return nil, 0
	}
	s.pulls.spend(now, time.Duration(min(m.Fillers, control.MaxFillers))*fillerInterval)
	first = s.sent + 1
	s.sent += uint64(m.Fillers)
	return s, first
}
