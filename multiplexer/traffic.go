package multiplexer

import (
	"time"

	"github.com/wgmux/wgmux/internal/session/probe"
	"github.com/wgmux/wgmux/internal/session/when"
	"github.com/wgmux/wgmux/internal/wg/wire"
)

// busyFor is how long after its last packet WireGuard may be waiting for a
// path. It sends at least every 15 s while it does.
const busyFor = 20 * time.Second

// traffic is what the selector knows of WireGuard's data. While a path is
// healthy it sees only samples; see datapath.go.
type traffic struct {
	lastOut  time.Time // WireGuard's last packet of any kind
	lastData time.Time // and its last that was no keepalive
	outIndex uint32
	held     []byte // the newest data, until something comes back

	heard       time.Time     // the last inbound data on the path in use
	heardData   time.Time     // likewise, but no keepalive
	heardGap    time.Duration // before that
	heardLarge  time.Time     // the last that a narrow path might drop
	unanswered  time.Time     // the first data sent since heard
	insisted    time.Time     // the third
	sends       int
	twoWay      bool      // when unanswered was set
	unconfirmed time.Time // the first data sent since the last probe
	distrusted  time.Time // until when data that comes in does not show that all is well
	onlyLossy   bool      // is the cause of that
}

// noteSent takes outbound data. Current may be nil.
func (t *traffic) noteSent(data []byte, current *path, now time.Time) {
	t.outIndex = wire.Receiver(data)
	t.held = append(t.held[:0], data...)
	if len(data) == wire.KeepaliveSize {
		return // which expects no answer
	}
	t.lastData = now
	if t.unconfirmed.IsZero() {
		t.unconfirmed = now
	}
	t.sends++
	switch t.sends {
	case 1:
		// A path that has only just answered is given the same short leash.
		justChosen := current != nil && when.Within(current.committed, twoWayLimit, now)
		t.twoWay = justChosen || when.Within(t.heardData, twoWayLimit, now)
		t.unanswered = now
	case 3:
		t.insisted = now
	}
}

func (t *traffic) noteHeard(data []byte, now time.Time) {
	t.heard = now
	if len(data) > probe.MinPacket {
		t.heardLarge = now
	}
	if len(data) > wire.KeepaliveSize && t.heardData != now {
		t.heardGap = now.Sub(t.heardData)
		t.heardData = now
	}
}

func (t *traffic) noteAnswered() {
	t.held = t.held[:0]
	t.unanswered = time.Time{}
	t.insisted = time.Time{}
	t.sends = 0
}

// reset starts the watch afresh, for a new path.
func (t *traffic) reset() {
	t.noteAnswered()
	t.unconfirmed = time.Time{}
	t.distrusted = time.Time{}
}

// lastActive returns when data other than a keepalive last went either way.
func (t *traffic) lastActive() time.Time { return when.Latest(t.lastData, t.heardData) }

// busyUntil returns when WireGuard will no longer be waiting for a path.
func (t *traffic) busyUntil() time.Time { return when.NotBefore(t.lastOut, busyFor) }

func (t *traffic) isBusy(now time.Time) bool { return !when.Come(t.busyUntil(), now) }

// heldUntil returns when the held data will no longer be waiting for an answer.
func (t *traffic) heldUntil() time.Time {
	if len(t.held) == 0 {
		return when.AtOnce()
	}
	return t.busyUntil()
}
