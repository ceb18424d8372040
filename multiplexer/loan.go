package multiplexer

import (
	"time"

	"github.com/wgmux/wgmux/internal/session/when"
)

const (
	// loanTurn is how long data takes one path before it tries the next.
	// The path stays open, so a slower answer still counts.
	loanTurn = 500 * time.Millisecond
	// joinsFirst is how long a path with probes keeps the data to itself.
	joinsFirst = time.Second
)

// A loan is of WireGuard's data, by a race, to one tried path. That is
// how a running session finds a path without probes, or to a relay that has
// restarted and ignores them. Sending on all paths at once would not do: a server
// roams to the first copy of a packet, even if that path loses every reply.
type loan struct {
	path    *path
	since   time.Time
	batches int
}

// get returns the path, or nil if there is none that is open.
func (l loan) get() *path {
	if l.path == nil || l.path.dropped {
		return nil
	}
	return l.path
}

// takes reports whether the next data goes here. Beside a path that still works,
// one that may be dead gets only enough to make the server answer on it.
func (l loan) takes(oldWorks bool) bool { return l.get() != nil && (!oldWorks || l.batches < 2) }

func (l loan) endsAt() time.Time {
	if l.get() == nil {
		return when.AtOnce()
	}
	return l.since.Add(loanTurn)
}

// nextLoan returns the next move of the data. WireGuard has some that waits for
// an answer until the given time.
func (r *race) nextLoan(v view, waitsUntil time.Time) decision {
	lent := r.loan.path != nil
	if v.state.trusted() || when.Come(waitsUntil, v.now) {
		return decision{action: recallData, at: when.If(lent, when.AtOnce())}
	}
	at := r.loan.endsAt()
	if v.current != nil && v.current.control {
		at = when.All(at, r.began.Add(joinsFirst))
	}
	next := r.firstPath(v.paths, func(p *path) bool { return p.awaitsData && p.link != nil })
	switch {
	case next != nil:
		return decision{action: lendData, path: next, at: at}
	case v.current != nil: // none has answered, so back to the old path
		return decision{action: recallData, at: when.If(lent, at)}
	default:
		return decision{action: recallData, at: when.If(lent, waitsUntil)}
	}
}
