//go:build !wasip1

package guest

import (
	"net/url"
	"slices"
	"time"
)

// An End is one end of a flow, run natively for a test. The host's limits do
// not apply here; "wgmux module test" runs a module under them.
type End struct {
	// Overhead is what the module declared.
	Overhead int
	// Opening is what it sent when the flow was opened.
	Opening [][]byte
	// Timer is the delay that it last asked for, or negative if none is set.
	Timer time.Duration
	// Handshaking and Failure are what it last said of the flow.
	Handshaking bool
	Failure     error

	flow   Flow
	window int
}

// A Result is what a module made of a batch or a timer.
type Result struct{ Sent, Delivered [][]byte }

// Simulate configures a module with a URL's query, and opens a flow at a
// client and at a relay. Nothing passes between them unless the test carries it.
func Simulate(setup Setup, query string) (client, relay *End, err error) {
	values, err := url.ParseQuery(query)
	if err != nil {
		return nil, nil, err
	}
	if client, err = newEnd(setup, &Config{}, values); err != nil {
		return nil, nil, err
	}
	relay, err = newEnd(setup, &Config{Relay: true}, values)
	return client, relay, err
}

func newEnd(setup Setup, config *Config, values url.Values) (*End, error) {
	for key := range values {
		for _, value := range values[key] {
			config.settings = append(config.settings, setting{key: key, value: value})
		}
	}
	t, err := config.apply(setup)
	if err != nil {
		return nil, err
	}
	e := &End{Overhead: t.Overhead, Timer: -1, window: t.Window}
	e.flow.host = host{end: e}
	e.flow.codec = t.Open(&e.flow)
	e.Opening = e.flow.host.result.Sent
	return e, nil
}

// Encode gives the module packets from WireGuard, and leaves them unchanged.
func (e *End) Encode(packets ...[]byte) Result { return e.run(false, e.flow.codec.Encode, packets) }

// Decode gives the module datagrams from the network, and leaves them unchanged.
func (e *End) Decode(datagrams ...[]byte) Result { return e.run(true, e.flow.codec.Decode, datagrams) }

// Wake fires the timer.
func (e *End) Wake() Result {
	e.Timer = -1
	e.flow.host = host{end: e}
	e.flow.wake()
	return e.flow.host.result
}

func (e *End) run(decoding bool, step func(*Flow, Batch), inputs [][]byte) Result {
	h := &e.flow.host
	*h = host{end: e, decoding: decoding, inputs: clone(inputs), arrived: clone(inputs)}
	if e.window > 0 {
		for i, p := range h.arrived {
			h.inputs[i] = slices.Clip(p[:min(len(p), e.window)])
		}
	}
	if len(inputs) > 0 {
		step(&e.flow, Batch{h, len(inputs)})
	}
	return h.result
}

// clone leaves no spare capacity, so that a read past the end is noticed.
func clone(packets [][]byte) (clones [][]byte) {
	for _, p := range packets {
		clones = append(clones, slices.Clip(slices.Clone(p)))
	}
	return slices.Clip(clones)
}
