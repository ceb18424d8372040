package tunnel

import (
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/wgmux/wgmux/internal/host/sdnotify"
	"github.com/wgmux/wgmux/internal/wg/wgquick"
	"github.com/wgmux/wgmux/internal/wg/wire"
	"github.com/wgmux/wgmux/multiplexer"
	"github.com/wgmux/wgmux/transport"
)

// outageNotice is two of WireGuard's handshakes, and a little.
const outageNotice = 11 * time.Second

// A narrator tells the user what has become of the candidates and the traffic.
type narrator struct {
	*quickTunnel
	stories map[transport.Key]*story
	crossed bool
}

// A story is what has been told of one peer.
type story struct {
	commits   uint64
	lastPath  time.Time // when there last was one
	lamented  bool      // the present outage has been told of
	handshake time.Time
	overhead  int64 // the most that handshakes account for, of the bytes received
}

func newNarrator(q *quickTunnel) *narrator {
	n := &narrator{quickTunnel: q, stories: map[transport.Key]*story{}}
	for _, p := range q.peers() {
		n.stories[p.env.ServerKey] = &story{lastPath: time.Now()}
	}
	return n
}

func (n *narrator) tell(state wgquick.State, now time.Time) {
	for _, p := range n.peers() {
		s := n.stories[p.env.ServerKey]
		n.tellPaths(p, s, now)
		n.tellTraffic(s, state.Counters[p.env.ServerKey])
	}
}

func (n *narrator) tellPaths(p *peer, s *story, now time.Time) {
	status := p.client.Status()
	tell := func(headline string) {
		if len(n.stories) > 1 {
			headline = "Peer " + p.shortName() + ": " + headline
		}
		sdnotify.Status(headline)
		untried := func(c multiplexer.CandidateStatus) bool { return c.State == multiplexer.Idle }
		n.user.Tell(headline, slices.DeleteFunc(slices.Clone(status.Candidates), untried)...)
	}
	subject := "firewall " + p.shortName()
	if status.State == multiplexer.Connected {
		if status.Commits != s.commits || s.lamented {
			tell("Connected over " + status.Selected + ".")
		}
		s.commits = status.Commits
		s.lastPath = now
		s.lamented = false
		n.host.notice(subject)
		return
	}
	if !s.lamented && now.Sub(s.lastPath) > outageNotice {
		tell(`No candidate gets an answer. Still trying; "wgmux doctor" looks for the cause.`)
		s.lamented = true
	}
	if blame := n.blameFirewall(p, status, s.lamented); blame != "" {
		n.host.notice(subject, blame)
	}
}

// blameFirewall is sure only of a refusal. A dropped TCP packet or reply gives no error.
func (n *narrator) blameFirewall(p *peer, status multiplexer.Status, outage bool) string {
	refused := slices.ContainsFunc(status.Candidates, func(c multiplexer.CandidateStatus) bool {
		return strings.HasSuffix(c.Error, syscall.EPERM.Error())
	})
	var needed []string
	for _, c := range p.engine.Offers().Candidates() {
		needed = append(needed, c.Address+"/"+c.Protocol.String())
	}
	fix := "; it must let wgmux reach " + strings.Join(slices.Compact(needed), ", ") + ", and WireGuard reach loopback"
	switch {
	case refused:
		return "a firewall on this machine refuses wgmux's packets" + fix
	case outage && n.file.SetsFirewall():
		return "the hooks in " + n.file.Path + " set a firewall on this machine, which may be why nothing answers" + fix
	case outage && status.State == multiplexer.Idle && n.clientKey() != unknownKey:
		return "WireGuard's packets do not reach wgmux; a firewall on this machine must let loopback through"
	}
	return ""
}

// tellTraffic waits for more than a handshake, which some filters let pass.
func (n *narrator) tellTraffic(s *story, c wgquick.Counters) {
	if c.Handshake.After(s.handshake) && c.Handshake.Unix() > 0 {
		s.handshake = c.Handshake
		s.overhead += wire.InitiationSize + wire.KeepaliveSize
	}
	beyondHandshakes := s.overhead > 0 && c.Received > s.overhead
	if !n.crossed && s.commits > 0 && beyondHandshakes {
		n.crossed = true
		n.user.Tell("Traffic has crossed the tunnel.")
	}
}
