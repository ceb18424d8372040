// Package congestion steers the kernel's congestion control for a TCP connection
// that carries a tunnel. It does no I/O.
//
// Where only a full queue loses packets, cubic has the shorter delays. Where they
// are lost by chance it gets little through, so a [Watch] calls for BBR, with a [Brake].
package congestion

import "time"

const (
	// wantedQueue keeps a path busy between one round and the next.
	wantedQueue = 15 * time.Millisecond
	// minRound is long enough to count some segments in.
	minRound = 50 * time.Millisecond
)

// A Reading is what TCP has counted of one connection so far.
type Reading struct {
	At                  time.Time
	RoundTrip, Shortest time.Duration
	Bytes               uint64 // sent, or sent again
	// Segments: all that were sent, those that were repairs, and those that arrived.
	Sent, Resent, Arrived uint32
}

// round returns the time in which a change shows.
func (r Reading) round() time.Duration { return max(r.RoundTrip, minRound) }

func (r Reading) queue() time.Duration { return r.RoundTrip - r.Shortest }

// IsNearby reports whether the path is so short that cubic recovers at once, and
// BBR's window is too small for the scheduler's delays.
func (r Reading) IsNearby() bool { return r.Shortest < time.Millisecond }
