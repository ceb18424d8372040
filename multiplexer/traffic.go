package multiplexer

import (
	"slices"
	"time"

	"github.com/wgmux/wgmux/internal/wg/wire"
)

// traffic is what the machine knows of WireGuard's data. While a path is
// healthy it sees only samples; see datapath.go.
type traffic struct {
	lastOut  time.Time // WireGuard's last packet of any kind
	lastData time.Time // and its last that was no keepalive
	outIndex uint32
	held     []byte // the newest data, until something comes back

	heard          time.Time     // the last inbound data on the current path
	heardData      time.Time     // likewise, but no keepalive
	heardGap       time.Duration // before that
	unanswered     time.Time     // the first data sent since heard
	insisted       time.Time     // the third
	sends          int
	twoWay         bool      // when unanswered was set
	unconfirmed    time.Time // the first data sent since the last probe
	unheard        time.Time // when the server last showed that it cannot hear us
	networkChanged time.Time
}

func (t *traffic) answered() {
	t.held, t.unanswered, t.insisted, t.sends = t.held[:0], time.Time{}, time.Time{}, 0
}

// reset starts the watch afresh.
func (t *traffic) reset() {
	t.answered()
	t.unconfirmed, t.unheard = time.Time{}, time.Time{}
}

// busy reports whether WireGuard is waiting for a path. It sends at least
// every 15 s while it does.
func (m *machine) busy() bool {
	return !m.traffic.lastOut.IsZero() && !m.after(m.traffic.lastOut, 20*time.Second)
}

// outbound takes a batch from WireGuard.
func (m *machine) outbound(packets [][]byte) {
	for len(packets) > 0 {
		n, p := 1, packets[0]
		kind := wire.Classify(p)
		if kind != wire.Junk && kind != wire.Control {
			if !m.busy() {
				m.hurry()
			}
			m.traffic.lastOut = m.now
		}
		switch kind {
		case wire.Initiation:
			m.initiate(p)
		case wire.Response, wire.Cookie:
			m.answerPrompt(kind, p)
		case wire.Data:
			for n < len(packets) && wire.AllData(packets[n:n+1], wire.Receiver(p)) {
				n++
			}
			m.checkAccepted(wire.Receiver(p))
			m.noteSent(packets[n-1])
			m.sendData(packets[:n])
		}
		packets = packets[n:]
	}
}

func (m *machine) noteSent(data []byte) {
	t := &m.traffic
	t.outIndex, t.held = wire.Receiver(data), append(t.held[:0], data...)
	if len(data) == wire.KeepaliveSize {
		return // which expects no answer
	}
	t.lastData = m.now
	if t.unconfirmed.IsZero() {
		t.unconfirmed = m.now
	}
	switch t.sends++; t.sends {
	case 1:
		// A path that has only just answered is given the same short leash.
		t.unanswered = m.now
		t.twoWay = m.within(t.heardData, twoWayLimit) || m.current != nil && m.within(m.current.committed, twoWayLimit)
	case 3:
		t.insisted = m.now
	}
}

func (m *machine) checkSize(p *path, packets [][]byte) {
	for _, packet := range packets {
		if len(packet) <= p.maxPacket {
			continue
		}
		if m.oversize++; m.oversize == 1 {
			m.log.Warn("a packet is too large for the path, and will be split or lost; lower the WireGuard interface's MTU",
				"candidate", p.candidate.Name, "size", len(packet)-wire.KeepaliveSize, "mtu", m.mtu())
		}
	}
}

func (m *machine) mtu() int {
	mtu := m.candidates[0].MTU(m.pathMTU)
	for _, c := range m.candidates[1:] {
		mtu = min(mtu, c.MTU(m.pathMTU))
	}
	return mtu
}

// inbound takes a batch from p, and returns what WireGuard should get, in the
// same slice. It also reports whether that held a sign of life.
func (m *machine) inbound(p *path, packets [][]byte) (kept [][]byte, alive bool) {
	kept = packets[:0]
	for _, packet := range packets {
		keep := false
		switch kind := wire.Classify(packet); {
		case p.dropped:
		case kind == wire.Control:
			packet = m.takeControl(p, packet)
			keep = packet != nil && m.takeReply(p, wire.Response, packet)
		case kind == wire.Response || kind == wire.Cookie:
			keep = m.takeReply(p, kind, packet)
		case kind == wire.Initiation:
			keep = m.takePrompt(p, packet)
		case kind == wire.Data:
			// An echo has the index that we sent to.
			index, known := wire.Receiver(packet), m.handshake.indices
			ours := slices.Contains(known, index)
			keep = ours || index != m.traffic.outIndex
			if ours || keep && len(known) == 0 {
				alive = true
				m.noteHeard(p, packet)
			}
		}
		if keep {
			kept = append(kept, packet)
		}
	}
	return kept, alive
}

func (m *machine) noteHeard(p *path, data []byte) {
	t := &m.traffic
	if p != m.current && !p.enlisted() {
		// Where there are probes, only they count: data is not authenticated.
		if p.control || !p.carried || m.current != nil && !m.doubt {
			return
		}
		m.commit(p)
	}
	p.inIndex.Store(wire.Receiver(data))
	if t.heard = m.now; len(data) > wire.KeepaliveSize && t.heardData != m.now {
		t.heardGap, t.heardData = m.now.Sub(t.heardData), m.now
	}
	if !m.doubt || !p.control && !m.within(t.unheard, retryWindow) {
		t.answered()
		m.doubt = false
	}
}
