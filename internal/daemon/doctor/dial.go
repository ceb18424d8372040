package doctor

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"strings"
	"syscall"

	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/internal/daemon/doctor/result"
	"github.com/wgmux/wgmux/internal/host/errno"
	"github.com/wgmux/wgmux/transport"
)

// A dial is what was seen of one, from the Dialer's side.
type dial struct {
	to   firewall.Endpoint // zero if no dial began
	loop string
	tls  bool // a TLS handshake began
}

var errLoop = errors.New("routing loop")

// examine returns a finding for each of c's addresses.
func (v *visit) examine(ctx context.Context, c transport.Candidate) (findings []Finding) {
	var seen dial
	for side, err := range v.Multiplexer.SidePaths(ctx, v.watch(c, &seen)) {
		f := Finding{Name: c.Name, to: seen.to}
		if seen.to.Addr.IsValid() {
			f.Endpoint = seen.to.String()
		}
		if _, err := netip.ParseAddrPort(c.Address); err != nil {
			f.Stages.Name = result.Passed
		}
		if err != nil {
			f.dialFailed(seen, err)
		} else {
			// A UDP socket is "connected" without a word from the other side.
			f.Stages.Connection = result.Unknown
			if seen.tls || c.Protocol == firewall.TCP {
				f.Stages.Connection = result.Passed
			}
			if seen.tls {
				f.Stages.TLS = result.Passed
			}
			v.newExam(c, side, &f).run(ctx)
		}
		findings = append(findings, f)
		seen = dial{}
		if ctx.Err() != nil {
			break
		}
	}
	return findings
}

// watch returns c with a Dial that reports to seen, and sends nothing into a loop.
func (v *visit) watch(c transport.Candidate, seen *dial) transport.Candidate {
	watched := c
	watched.Dial = func(ctx context.Context, d transport.Dialer) (transport.ObfuscatedTransport, error) {
		seen.to = d.Endpoint
		seen.loop = v.Loop(c, d.Endpoint)
		if seen.loop != "" {
			return nil, errLoop
		}
		turn := d.Turn
		d.Turn = func(ctx context.Context, serverName string) (func(), error) {
			seen.tls = true
			return turn(ctx, serverName)
		}
		return c.Dial(ctx, d)
	}
	return watched
}

func (f *Finding) dialFailed(seen dial, err error) {
	// The transports begin an error with the step that it is about.
	step, _, _ := strings.Cut(err.Error(), ": ")
	switch s := &f.Stages; {
	case seen.loop != "":
		f.fail(&s.Connection, loop, seen.loop)
	case step == "firewall":
		f.fail(&s.Connection, forbidden, err.Error())
	case f.Endpoint == "":
		f.fail(&s.Name, noName, err.Error())
	case step == "proxy":
		f.fail(&s.Connection, badProxy, err.Error())
	case step == "TLS handshake":
		s.Connection = result.Passed
		f.fail(&s.TLS, badTLS, err.Error())
		if interrupted(err) {
			f.Symptom = cutTLS
		}
	case step == "QUIC handshake":
		f.fail(&s.Connection, networkSymptom(err), err.Error())
	case seen.tls || strings.HasPrefix(step, "the server answered") || step == "opening a WebSocket":
		s.Connection = result.Passed
		if seen.tls {
			s.TLS = result.Passed
		}
		f.fail(&s.WireGuard, turnedAway, err.Error())
		if interrupted(err) {
			f.Symptom = stalls
		}
	default:
		f.fail(&s.Connection, networkSymptom(err), brief(err))
	}
}

func (f *Finding) fail(stage *result.Result, symptom Symptom, detail string) {
	*stage = result.Failed
	f.Symptom = symptom
	f.Detail = detail
}

// interrupted tells a network's silence or reset from a peer's refusal.
func interrupted(err error) bool {
	reset := errno.Is(err, syscall.ECONNRESET) || errno.Is(err, syscall.ECONNABORTED)
	return errors.Is(err, context.DeadlineExceeded) || reset || strings.HasSuffix(err.Error(), "EOF")
}

func networkSymptom(err error) Symptom {
	switch {
	case errno.Is(err, syscall.ECONNREFUSED):
		return closedPort
	case errno.Is(err, syscall.ENETUNREACH), errno.Is(err, syscall.EHOSTUNREACH), errno.Is(err, syscall.ENODEV):
		return noRoute
	case errno.Denied(err):
		return forbidden
	}
	return noConnection
}

// brief leaves out the addresses, which the table has.
func brief(err error) string {
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Error() == err.Error() {
		return op.Err.Error()
	}
	return err.Error()
}
