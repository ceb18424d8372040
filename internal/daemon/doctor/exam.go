package doctor

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/wgmux/wgmux/internal/daemon/doctor/result"
	"github.com/wgmux/wgmux/internal/wg/wire"
	"github.com/wgmux/wgmux/multiplexer"
	"github.com/wgmux/wgmux/transport"
)

const smallProbe = 192

// firstWaits are for the first answer, while the round trip is unknown.
var firstWaits = []time.Duration{time.Second / 2, time.Second, 2 * time.Second}

// An exam tests one open path.
type exam struct {
	*visit
	*Finding
	candidate transport.Candidate
	side      *multiplexer.SidePath
	replies   chan []byte
	broken    context.CancelCauseFunc
	roundTrip time.Duration
}

// An echo sends one packet, and returns nil when that is answered.
type echo func(context.Context) error

func (v *visit) newExam(c transport.Candidate, side *multiplexer.SidePath, f *Finding) *exam {
	return &exam{visit: v, Finding: f, candidate: c, side: side, replies: make(chan []byte, 16)}
}

// run takes a context that, from here on, also ends when the path breaks.
func (e *exam) run(ctx context.Context) {
	ctx, e.broken = context.WithCancelCause(ctx)
	defer e.broken(nil)
	go func() { e.broken(e.side.Receive(e.deliver)) }()

	e.control = e.Secret && !e.candidate.NoControl
	var shake error
	e.shook = e.mayShakeHands()
	if e.shook {
		shake = e.greet(ctx)
	}
	if waits := firstWaits; e.control {
		if shake != nil {
			waits = waits[:1] // the path has had its time
		}
		e.acked = e.first(ctx, e.probe(smallProbe), waits...) == nil
	} else if !e.shook {
		e.knock(ctx)
	}
	e.judge(ctx, shake)
	if e.Stages.WireGuard == result.Passed && e.Symptom == "" {
		e.testData(ctx)
	}
	e.RoundTripMS = float64(e.roundTrip.Microseconds()) / 1000
	if e.Patient.Rank && e.acked && (e.Stages.Data == result.Passed || e.Symptom == mtuHole) {
		e.testLoad(ctx)
	}
}

func (e *exam) deliver(packets [][]byte) {
	for _, p := range packets {
		if kind := wire.Classify(p); kind == wire.Response || kind == wire.Cookie {
			select {
			case e.replies <- bytes.Clone(p):
			default:
			}
		}
	}
}

// greet makes the first handshake. That goes bare, so that it gets through a
// relay with another secret. A relay may need a probe to learn the client's key
// for lwo1, so one goes ahead of the retries.
func (e *exam) greet(ctx context.Context) error {
	e.initiator.forgetCookie()
	err := e.first(ctx, e.handshake, firstWaits[0])
	if err == nil || errors.Is(err, errUnopened) {
		return err
	}
	if e.control {
		_ = e.try(ctx, e.probe(smallProbe), 0) // it is not waited for
	}
	return e.first(ctx, e.handshake, firstWaits[1:]...)
}

// knock sends data that no server answers, to which a closed port still objects.
func (e *exam) knock(ctx context.Context) {
	packet := make([]byte, wire.KeepaliveSize)
	packet[0] = byte(wire.Data)
	rand.Read(packet[4:8])
	rand.Read(packet[wire.HeaderSize:])
	_ = e.try(ctx, func(ctx context.Context) error {
		e.send(packet)
		<-ctx.Done()
		return ctx.Err()
	}, firstWaits[0])
}

func (e *exam) send(packet []byte) {
	if err := e.side.Send([][]byte{packet}); err != nil {
		e.broken(err)
	}
}

// probe returns an echo that is as large on the wire as data of that size.
func (e *exam) probe(size int) echo {
	return func(ctx context.Context) error {
		sent := time.Now()
		err := e.side.Probe(ctx, size-e.candidate.ControlOverhead)
		if err == nil {
			e.roundTrip = time.Since(sent)
		} else if ctx.Err() == nil {
			e.broken(err)
		}
		return err
	}
}

func (e *exam) try(ctx context.Context, ask echo, wait time.Duration) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	return ask(ctx)
}

// first asks until there is an answer.
func (e *exam) first(ctx context.Context, ask echo, waits ...time.Duration) (err error) {
	for _, wait := range waits {
		if err = e.try(ctx, ask, wait); err == nil {
			break
		}
	}
	return err
}
