package tunnel

import (
	"context"
	"errors"
	"time"

	"github.com/wgmux/wgmux/internal/host/sdnotify"
	"github.com/wgmux/wgmux/internal/wg/wgquick"
	"github.com/wgmux/wgmux/internal/wg/wire"
	"github.com/wgmux/wgmux/multiplexer"
)

const (
	eagerPoll = 100 * time.Millisecond
	calmPoll  = time.Second
	// Two of WireGuard's handshakes, and a little.
	outageNotice = 11 * time.Second
)

// A narrator tells the user what has become of the candidates and the traffic.
type narrator struct {
	*quickTunnel
	commits   uint64
	lastPath  time.Time // when there last was one
	lamented  bool      // the present outage has been told of
	handshake time.Time
	overhead  int64 // the most that handshakes account for, of the bytes received
	crossed   bool
}

// narrate also holds WireGuard to the sidecar, until ctx ends or the interface goes.
func (q *quickTunnel) narrate(ctx context.Context) error {
	n := narrator{quickTunnel: q, lastPath: time.Now()}
	for start := time.Now(); ; {
		counters, repaired, err := q.tunnel.Hold(q.changes)
		switch {
		case errors.Is(err, wgquick.ErrGone):
			return err
		case err != nil:
			q.log.Debug("cannot read or repair WireGuard's settings", "error", err)
		case repaired:
			q.log.Warn("another program changed WireGuard's endpoint, port or mark; they are put back")
		}
		n.tellPaths(q.client.Status(), time.Now())
		n.tellTraffic(counters)
		pause := calmPoll
		if !n.crossed && time.Since(start) < outageNotice {
			pause = eagerPoll
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pause):
		}
	}
}

func (n *narrator) tellPaths(s multiplexer.Status, now time.Time) {
	switch {
	case s.State == multiplexer.Connected:
		if s.Commits != n.commits || n.lamented {
			n.tell(s, "Connected over "+s.Selected+".")
		}
		n.commits = s.Commits
		n.lastPath = now
		n.lamented = false
	case !n.lamented && now.Sub(n.lastPath) > outageNotice:
		n.tell(s, `No candidate gets an answer. Still trying; "wgmux doctor" looks for the cause.`)
		n.lamented = true
	}
}

func (n *narrator) tell(s multiplexer.Status, headline string) {
	sdnotify.Status(headline)
	n.user.Tell(headline, s.Candidates...)
}

// tellTraffic waits for more than a handshake, which some filters let pass.
func (n *narrator) tellTraffic(c wgquick.Counters) {
	if c.Handshake.After(n.handshake) && c.Handshake.Unix() > 0 {
		n.handshake = c.Handshake
		n.overhead += wire.InitiationSize + wire.KeepaliveSize
	}
	beyondHandshakes := n.overhead > 0 && c.Received > n.overhead
	if !n.crossed && n.commits > 0 && beyondHandshakes {
		n.crossed = true
		n.user.Tell("Traffic has crossed the tunnel.")
	}
}
