// Package doctor finds how far each candidate gets, and says why it got no further.
//
// It tries one path at a time, beside those of the tunnel. While the tunnel is
// up it only probes, which takes a secret. While the tunnel is down it also
// makes handshakes, which any WireGuard server answers.
package doctor

import (
	"context"
	"slices"
	"time"

	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/internal/wg/wgconf"
	"github.com/wgmux/wgmux/multiplexer"
	"github.com/wgmux/wgmux/transport"
)

// settle is how long a tunnel in doubt gets to recover, before it counts as down.
const settle = 3 * time.Second

// A Patient is a client to examine.
type Patient struct {
	// Multiplexer opens the paths. Status is that of the one which carries the
	// tunnel, and which may be another.
	Multiplexer *multiplexer.Multiplexer
	Status      func() multiplexer.Status
	Candidates  []transport.Candidate
	// Secret is whether the multiplexer has one.
	Secret bool
	// MTU is that of the tunnel's interface.
	MTU int
	// Rank adds a load test of each path that works.
	Rank bool
	// Identity returns the keys for a handshake, or why there is to be none.
	// It is called only while the tunnel is not connected.
	Identity func() (*wgconf.Identity, error)
	// Loop returns advice if packets to an endpoint would enter the tunnel.
	Loop func(transport.Candidate, firewall.Endpoint) string
}

// A visit is what the exams of one patient share.
type visit struct {
	Patient
	initiator *initiator // nil until it is needed, or if there can be none
	noKeys    error
}

// Examine tries every address of every candidate. Its error is the context's.
func Examine(ctx context.Context, p Patient) (Report, error) {
	v := &visit{Patient: p}
	defer func() {
		if v.initiator != nil {
			v.initiator.close()
		}
	}()
	for start := time.Now(); v.inDoubt() && time.Since(start) < settle && ctx.Err() == nil; {
		time.Sleep(settle / 30)
	}
	var findings []Finding
	for _, c := range p.Candidates {
		findings = append(findings, v.examine(ctx, c)...)
	}
	if err := ctx.Err(); err != nil {
		return Report{}, err
	}
	rank(findings)
	report := Report{Findings: findings}
	for i := range findings {
		v.explain(&findings[i], findings)
	}
	if p.Rank && !slices.ContainsFunc(findings, func(f Finding) bool { return f.Rank > 0 }) {
		report.Warn("nothing was ranked: a load test takes a path that works, and a secret that a wgmux relay shares")
	}
	if v.noKeys != nil {
		report.Warn("no handshake was made: " + v.noKeys.Error())
	}
	report.Works = slices.ContainsFunc(findings, Finding.works)
	return report, nil
}

func (v *visit) inDoubt() bool {
	s := v.Status()
	return s.State != multiplexer.Connected && s.Selected != ""
}

// mayShakeHands is false while the tunnel is up, since a handshake makes the
// server send that tunnel's packets to the path that brought it.
func (v *visit) mayShakeHands() bool {
	if v.Status().State == multiplexer.Connected {
		return false
	}
	if v.initiator == nil && v.noKeys == nil {
		var id *wgconf.Identity
		id, v.noKeys = v.Identity()
		if v.noKeys == nil {
			v.initiator, v.noKeys = newInitiator(id)
		}
	}
	return v.initiator != nil
}

// stateOf returns what the tunnel's own races have made of a candidate.
func (v *visit) stateOf(name string) multiplexer.State {
	for _, c := range v.Status().Candidates {
		if c.Name == name {
			return c.State
		}
	}
	return multiplexer.Idle
}
