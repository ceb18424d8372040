package relay_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/wgmux/wgmux/internal/testkit/testenv"
	"github.com/wgmux/wgmux/internal/wg/wgstack"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/relay"
)

// A restless transport sends each batch from a new port, and listens on all.
type restless struct {
	transport.ObfuscatedTransport // only to be closed

	t         *testing.T
	candidate transport.Candidate
	deliver   atomic.Pointer[func([][]byte)]
	turn      chan struct{} // deliveries must not overlap
}

func (r *restless) Receive(deliver func([][]byte)) error {
	r.deliver.Store(&deliver)
	r.turn <- struct{}{}
	return r.ObfuscatedTransport.Receive(deliver)
}

func (r *restless) Send(packets [][]byte) error {
	path, err := r.candidate.Connect(r.t.Context(), nil)
	if err != nil {
		return err
	}
	context.AfterFunc(r.t.Context(), func() { path.Close() })
	go path.Receive(func(packets [][]byte) { //nolint:errcheck // ends with the test
		<-r.turn
		(*r.deliver.Load())(packets)
		r.turn <- struct{}{}
	})
	return path.Send(packets)
}

func TestRealPeerWhosePortKeepsChangingLeavesRoom(t *testing.T) {
	const room = 32
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	server := wgstack.NewIdentity(1)
	mover := wgstack.NewIdentity(2)
	other := wgstack.NewIdentity(3)
	wireguard, address, err := wgstack.NewServer(server, mover, other)
	testenv.Check(t, err)
	defer wireguard.Close()
	r := relay.New(transport.UDP(address), relay.Options{MaxClients: room})
	defer r.Close()
	l := testenv.Must(transport.ListenUDP("127.0.0.1:0"))
	go func() { _ = r.Serve(l) }()
	candidate := transport.UDP(l.Addr().String())

	path := &restless{t: t, candidate: candidate, turn: make(chan struct{}, 1)}
	path.ObfuscatedTransport = testenv.Must(candidate.Connect(ctx, nil))
	moving := testenv.Must(wgstack.NewClient(mover, server, path, 1280))
	defer moving.Close()
	echo := testenv.Must(moving.DialEcho(ctx, server))
	for range 4 * room {
		testenv.Check(t, echo.Exchange(100))
	}

	// On a slow machine the pace turns some of the mover's own packets away. Let those pass.
	time.Sleep(300 * time.Millisecond)
	refused := r.Stats().Refused
	start := time.Now()
	second := testenv.Must(wgstack.NewClient(other, server, testenv.Must(candidate.Connect(ctx, nil)), 1280))
	defer second.Close()
	testenv.Check(t, second.Echo(ctx, server, 100))
	t.Logf("the other peer connected in %v", time.Since(start))
	refused = r.Stats().Refused - refused
	testenv.Check(t, echo.Exchange(100))
	if s := r.Stats(); s.Clients-s.Unanswered > 17 || s.Displaced == 0 || refused > 0 {
		t.Errorf("%+v", s)
	}
}
