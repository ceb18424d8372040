package doctor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/wgmux/wgmux/internal/daemon/doctor/result"
	"github.com/wgmux/wgmux/internal/wg/wire"
	"github.com/wgmux/wgmux/transport"
)

const (
	// Reported caps are at 10 to 40 packets in both directions together, or at
	// 12 to 24 KB downstream. This many probes of this size pass both, and fit
	// the smallest path.
	rounds    = 32
	bulkProbe = 1024

	// Where a fifth of the round trips is lost, 6 in a row are in 1 of 500 exams.
	missesToStall = 6
	triesOfASize  = 3
	minWait       = 500 * time.Millisecond
	step          = 16 // WireGuard pads to this
)

// testData looks for a cap on the flow, and then for a hole in the MTU.
func (e *exam) testData(ctx context.Context) {
	s := &e.Stages
	ask := e.handshake
	if e.control {
		ask = e.probe(bulkProbe)
	} else if !e.shook {
		s.Data = result.Unknown
		e.Detail = "it carries the tunnel; a test of its own takes a secret that a wgmux relay shares"
		return
	}
	answered, lost, err := e.sustain(ctx, ask)
	full := e.MTU + wire.KeepaliveSize
	noProbeCrossed := err != nil && e.control && answered == 0
	switch {
	case errors.Is(err, errTunnelUp):
		s.Data = result.Unknown
		e.Detail = "the tunnel came up, so the handshakes were stopped"
	case noProbeCrossed && e.passes(ctx, smallProbe):
		e.measureHole(ctx, smallProbe, bulkProbe)
	case err != nil:
		e.fail(&s.Data, stalls, fmt.Sprintf("it answered, and then stopped after %d more round trips", answered))
	case !e.control:
		s.Data = result.Passed
		e.Detail = "only small packets were tried; a test of the MTU takes a secret that a wgmux relay shares"
	case !e.passes(ctx, full):
		e.measureHole(ctx, bulkProbe, full)
	default:
		s.Data = result.Passed
		if lost > 0 {
			e.Detail = fmt.Sprintf("%d of %d probes got no answer in time", lost, answered+lost)
		}
	}
}

func (e *exam) wait() time.Duration { return max(minWait, 4*e.roundTrip) }

func (e *exam) sustain(ctx context.Context, ask echo) (answered, lost int, err error) {
	for misses := 0; answered < rounds; {
		if err = e.try(ctx, ask, e.wait()); err == nil {
			answered++
			misses = 0
			continue
		}
		lost++
		misses++
		if misses == missesToStall || errors.Is(err, errTunnelUp) {
			break
		}
	}
	return answered, lost, err
}

func (e *exam) passes(ctx context.Context, size int) bool {
	for range triesOfASize {
		if e.try(ctx, e.probe(size), e.wait()) == nil {
			return true
		}
	}
	return false
}

// measureHole searches between a size that crossed and one that did not.
func (e *exam) measureHole(ctx context.Context, good, bad int) {
	e.fail(&e.Stages.Data, mtuHole, fmt.Sprintf("packets of %d bytes cross, but one of %d stopped the flow", good, bad))
	if !e.passes(ctx, good) {
		return // a stream repeats its lost segment, and nothing gets past that
	}
	tooLarge := bad
	for bad-good > step {
		if size := max((good+bad)/2/step*step, good+step); e.passes(ctx, size) {
			good = size
		} else {
			bad = size
		}
	}
	if e.passes(ctx, tooLarge) { // so those were lost by chance
		e.Stages.Data = result.Passed
		e.Symptom = ""
		e.Detail = "several probes got no answer in time"
		return
	}
	c := e.candidate
	c.Address = e.to.Addr.String()
	e.packet = good
	e.pathMTU = good + transport.DefaultPathMTU - c.MaxPacket(transport.DefaultPathMTU)
	e.Detail = fmt.Sprintf("IP packets of %d bytes cross, but not of %d", e.pathMTU, e.pathMTU+bad-good)
}
