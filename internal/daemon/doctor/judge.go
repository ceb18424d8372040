package doctor

import (
	"context"
	"errors"

	"github.com/wgmux/wgmux/internal/daemon/doctor/result"
	"github.com/wgmux/wgmux/multiplexer"
)

// judge fills in the stages up to WireGuard's answer.
func (e *exam) judge(ctx context.Context, shake error) {
	s := &e.Stages
	broke := context.Cause(ctx)
	e.shook = e.shook && !errors.Is(shake, errTunnelUp)
	answered := e.shook && shake == nil
	heardBack := answered || errors.Is(shake, errUnopened) || errors.Is(shake, errBusy)
	if heardBack || e.acked {
		s.Connection = result.Passed
	}
	switch {
	case errors.Is(shake, errUnopened):
		e.fail(&s.WireGuard, wrongPresharedKey, shake.Error())
	case errors.Is(shake, errBusy):
		e.fail(&s.WireGuard, busy, shake.Error())
	case answered && e.control && !e.acked:
		s.WireGuard = result.Passed
		e.fail(&s.Data, noSession, "WireGuard answers, but the relay acknowledges no probe")
	case e.shook && !answered && e.acked:
		e.fail(&s.WireGuard, noWireGuard, "the relay answers, but WireGuard behind it does not")
	case answered || e.acked:
		s.WireGuard = result.Passed
	case broke != nil && networkSymptom(broke) != noConnection:
		e.fail(&s.Connection, networkSymptom(broke), brief(broke))
	case e.shook && broke != nil:
		e.fail(&s.WireGuard, silent, "the connection ended with no answer: "+brief(broke))
	case e.shook:
		e.fail(&s.WireGuard, silent, "no answer to a handshake")
	default:
		e.judgeByRecord()
	}
}

// judgeByRecord goes by the tunnel's own races, when a handshake is out of the
// question and no probe was answered.
func (e *exam) judgeByRecord() {
	s := &e.Stages
	status := e.Status()
	switch state := e.stateOf(e.Name); {
	case state == multiplexer.Connected && !e.control && status.Endpoint == e.to:
		s.Connection = result.Passed
		s.WireGuard = result.Passed
	case state == multiplexer.Cut && !e.control:
		s.Connection = result.Passed
		s.WireGuard = result.Passed
		e.fail(&s.Data, stalls, "it carried the tunnel, and died young")
	case status.State == multiplexer.Racing:
		e.fail(&s.WireGuard, silent, "no answer to the tunnel's own packets")
	case e.control && e.probesCount():
		e.fail(&s.WireGuard, silent, "no answer to a probe")
	default:
		s.WireGuard = result.Unknown
		e.Symptom = untested
	}
}

// probesCount reports whether the relay knows the session. Until then it answers no probe.
func (v *visit) probesCount() bool {
	selected := v.Multiplexer.Status().Selected
	for _, c := range v.Candidates {
		if c.Name == selected {
			return !c.NoControl
		}
	}
	return false
}
