package transporttest

import (
	"bytes"
	"context"
	"slices"
	"testing"
	"time"

	"github.com/wgmux/wgmux/internal/wg/wire"
	"github.com/wgmux/wgmux/transport"
)

// patience only turns a hang into a failure; no check measures speed.
const patience = 30 * time.Second

// A rig is a subject's listener, running.
type rig struct {
	Subject
	listener  transport.Listener
	candidate transport.Candidate
	accepted  chan *end
	served    chan error
}

// An end is a client, or its flow at the server.
type end struct {
	path    transport.ObfuscatedTransport // nil at the server
	send    func([][]byte) error
	packets chan []byte // when full, the end stalls
	ended   chan error
	quit    <-chan struct{}
}

func newEnd(t *testing.T, send func([][]byte) error) *end {
	return &end{send: send, packets: make(chan []byte, 64), ended: make(chan error, 1), quit: t.Context().Done()}
}

func (e *end) Deliver(packets [][]byte) {
	for _, p := range packets {
		select {
		case e.packets <- bytes.Clone(p):
		case <-e.quit:
		}
		clear(p) // the batch is ours to overwrite
	}
}

func (e *end) Closed() { e.ended <- nil }

func newRig(t *testing.T, s Subject, address string) *rig {
	listener, err := s.Listen(address)
	if err != nil {
		t.Fatal(err)
	}
	r := &rig{s, listener, s.Candidate(listener.Addr().String()), make(chan *end, 16), make(chan error, 1)}
	go func() {
		defer close(r.served)
		r.served <- listener.Serve(func(flow transport.Flow, first [][]byte) transport.Receiver {
			if user, ok := flow.(transport.ClientKeyUser); ok {
				user.SetClientKey(s.ClientKey)
			}
			e := newEnd(t, flow.Send)
			e.Deliver(first)
			r.accepted <- e
			return e
		})
	}()
	t.Cleanup(func() {
		listener.Close()
		_ = await(t, "the end of Serve", r.served)
	})
	return r
}

func (r *rig) fullSize() int { return r.candidate.MTU(transport.DefaultPathMTU) + wire.KeepaliveSize }

// connect dials, and returns both ends once an initiation has crossed.
func (r *rig) connect(t *testing.T) (client, server *end) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	path, err := r.candidate.Connect(ctx, nil)
	cancel() // the path must outlive the context
	if err != nil {
		t.Fatalf("dial: %v", err)
	}
	client = newEnd(t, path.Send)
	client.path = path
	go func() {
		defer close(client.ended)
		client.ended <- path.Receive(client.Deliver)
	}()
	t.Cleanup(func() {
		path.Close()
		_ = await(t, "the end of Receive", client.ended)
	})
	if got := path.Endpoint(); got.Addr.String() != r.candidate.Address || got.Protocol != r.candidate.Protocol {
		t.Errorf("Endpoint is %v, but %s/%v was dialled", got, r.candidate.Address, r.candidate.Protocol)
	}
	if path.Overhead() != r.candidate.Overhead {
		t.Errorf("Overhead is %d, but the candidate said %d", path.Overhead(), r.candidate.Overhead)
	}
	first := Initiation(1, transport.Key{})
	if err := path.Send([][]byte{bytes.Clone(first)}); err != nil {
		t.Fatalf("Send: %v", err)
	}
	server = await(t, "a new flow", r.accepted)
	server.expect(t, [][]byte{first})
	return client, server
}

// cross sends packets as one batch, and checks that all arrive unchanged.
func cross(t *testing.T, from, to *end, packets ...[]byte) {
	t.Helper()
	// One buffer, as GRO gives: a sender that writes past a packet damages the next.
	memory := bytes.Join(packets, nil)
	batch := make([][]byte, len(packets))
	rest := memory
	for i, p := range packets {
		batch[i] = rest[:len(p)]
		rest = rest[len(p):]
	}
	if err := from.send(batch); err != nil {
		t.Fatalf("Send: %v", err)
	}
	clear(memory) // Send must have kept nothing
	to.expect(t, packets)
}

// expect waits for exactly these packets, in any order.
func (e *end) expect(t *testing.T, want [][]byte) {
	t.Helper()
	for want = slices.Clone(want); len(want) > 0; {
		got := await(t, "a packet", e.packets)
		i := slices.IndexFunc(want, func(p []byte) bool { return bytes.Equal(p, got) })
		if i < 0 {
			t.Fatalf("got %d bytes that were not sent: %.32x; the next expected are %d: %.32x", len(got), got, len(want[0]), want[0])
		}
		want = slices.Delete(want, i, i+1)
	}
}

func await[T any](t *testing.T, what string, c <-chan T) (v T) {
	t.Helper()
	select {
	case v = <-c:
	case <-time.After(patience):
		t.Fatalf("gave up waiting for %s", what)
	}
	return v
}

func finishes(t *testing.T, what string, f func()) {
	t.Helper()
	done := make(chan struct{})
	go func() {
		defer close(done)
		f()
	}()
	await(t, what, done)
}
