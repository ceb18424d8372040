package bond

import (
	"math"
	"slices"
	"time"

	"github.com/wgmux/wgmux/internal/session/control"
)

const (
	// What arrives is reported after eagerReport if it amounts to eagerBytes,
	// and else after lazyReport.
	eagerReport = 10 * time.Millisecond
	lazyReport  = 30 * time.Millisecond
	eagerBytes  = 2 * fullPacket

	// markInterval is how soon an idle path says that it has passed the others' packets.
	markInterval = 15 * time.Millisecond
	// inUseFor is how long a path counts as in use after its last packet.
	inUseFor = time.Second

	minHold = 80 * time.Millisecond
	maxHold = 300 * time.Millisecond
)

// arrivals is the record of what a path has brought.
type arrivals struct {
	packets    uint32
	newest     control.Position
	arrived    time.Duration
	unreported int           // bytes
	since      time.Duration // when the first of those came
	slack      time.Duration // keeps reports off a fixed beat
	received   meter

	heard    time.Duration    // data or a report
	seq      uint64           // of the newest report
	passed   control.Position // nothing below this will follow
	awaited  time.Duration    // since when the other end has it in use
	peerLoss uint16
}

func (p *Path) inUse(now time.Duration) bool {
	return !p.stalled && (p.queue.len() > 0 || now-p.lastOwn < inUseFor)
}

// announce tells the other end which paths to wait for, if that has changed.
// On each of them the news is ahead of the packets that it concerns.
func (e *end) announce() {
	inUse := make([]uint32, 0, control.MaxMembers)
	for _, p := range e.paths {
		if p.inUse(e.now) && len(inUse) < control.MaxMembers {
			inUse = append(inUse, p.link.Header.Path)
		}
	}
	if len(inUse) == 0 || slices.Equal(inUse, e.inUse) {
		return
	}
	e.inUse = append(e.inUse[:0], inUse...)
	for _, p := range e.paths {
		if p.inUse(e.now) {
			e.report(p, e.nextOn(p))
		}
	}
}

// reportAt returns when p's next report is due, or zero if it has nothing to say.
func (e *end) reportAt(p *Path) (at time.Duration) {
	if p.unreported > 0 {
		at = p.since + lazyReport - p.slack
	}
	if p.unreported >= eagerBytes {
		at = earlier(at, p.lastReport+eagerReport-p.slack)
	}
	awaited := len(e.inUse) > 1 && p.inUse(e.now)
	if awaited && p.queue.len() == 0 && p.told != e.next {
		at = earlier(at, max(p.lastReport, p.lastData)+markInterval-p.slack)
	}
	return at
}

// nextOn returns the lowest position that p may yet send.
func (e *end) nextOn(p *Path) control.Position {
	if p.queue.len() > 0 {
		return position(p.queue.first().data)
	}
	return e.next
}

func (e *end) report(p *Path, next control.Position) {
	e.reports++
	m := p.link.Header
	m.Kind = control.Report
	m.Seq = e.reports
	m.Progress = control.Progress{
		InUse: e.inUse, Hold: e.hold(), Next: next, Loss: uint16(p.losses.share * math.MaxUint16),
		Packets: p.packets, Newest: p.newest, Arrived: p.arrived, Waited: e.now - p.arrived,
	}
	p.told = next
	p.lastReport = e.now
	p.unreported = 0
	p.slack = time.Duration(e.random.Int64N(int64(eagerReport / 4)))
	sealed := p.link.Box.Seal(m, 128+e.random.IntN(48))
	if err := p.link.Send([][]byte{sealed}); err != nil {
		p.stalled = true
	}
}

// hold is how far one packet may plausibly fall behind another.
func (e *end) hold() time.Duration {
	var slowest time.Duration
	for _, p := range e.paths {
		if p.usable() {
			slowest = max(slowest, p.rtt+p.standing())
		}
	}
	return min(minHold+slowest, maxHold)
}

func (e *end) takeReport(p *Path, m control.Message) {
	// The challenge ties a report to this path's life, and so to its numbering.
	h := &p.link.Header
	forThisPath := m.Session == h.Session && m.Path == h.Path && m.Challenge == h.Challenge
	if p.removed || !forThisPath || m.Seq <= p.seq {
		return
	}
	g := m.Progress
	// Only the newest report speaks for all paths. A restarted relay counts from 1.
	newest := m.Seq > e.heardSeq || p.seq == 0
	if newest {
		e.heardSeq = m.Seq
		e.order.hold = min(g.Hold, maxHold)
		for _, other := range e.paths {
			if !slices.Contains(g.InUse, other.link.Header.Path) {
				other.awaited = 0
			} else if other.awaited == 0 {
				other.awaited = e.now
			}
		}
	}
	e.order.expect(g.Next, newest)
	p.seq = m.Seq
	p.heard = e.now
	p.passed = g.Next
	p.peerLoss = g.Loss
	p.confirm(e.now, g)
}
