package tunnel

import (
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/wgmux/wgmux/internal/wg/wgquick"
	"github.com/wgmux/wgmux/internal/wg/wire"
	"github.com/wgmux/wgmux/multiplexer"
	"github.com/wgmux/wgmux/transport"
)

// A narrator tells the user what has become of the candidates and the traffic.
type narrator struct {
	*quickTunnel
	stories map[transport.Key]*story
	crossed bool
}

// A story is what has been told of one peer.
type story struct {
	pathStory
	handshake time.Time
	overhead  int64 // the most that handshakes account for, of the bytes received
}

func newNarrator(q *quickTunnel) *narrator {
	n := &narrator{quickTunnel: q, stories: map[transport.Key]*story{}}
	for _, p := range q.peers() {
		n.stories[p.env.ServerKey] = &story{pathStory: pathStory{lastPath: time.Now()}}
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
	prefix := ""
	if len(n.stories) > 1 {
		prefix = "Peer " + p.shortName() + ": "
	}
	s.tell(n.user, prefix, status, now)
	subject := "firewall " + p.shortName()
	if status.State == multiplexer.Connected {
		n.host.notice(subject)
		return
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
