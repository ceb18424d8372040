// Package transporttest helps to test transports and their users. [Run] is the
// suite that every transport passes, and a [Port] is a transport in memory.
package transporttest

import (
	"bytes"
	"context"
	"errors"
	"net"
	"sync"
	"syscall"
	"testing"

	"github.com/wgmux/wgmux/internal/wg/wire"
	"github.com/wgmux/wgmux/transport"
)

// A Subject is both ends of a transport.
type Subject struct {
	// Listen listens on a loopback address with port 0.
	Listen func(address string) (transport.Listener, error)
	// Candidate returns what reaches a listener at address.
	Candidate func(address string) transport.Candidate
	// ClientKey is given to flows that ask for one.
	ClientKey transport.Key
}

// Run checks that s keeps the rules of package transport, on loopback over
// IPv4 and IPv6. It does not measure the overhead, send junk or refuse a flow.
// A check that hangs fails after 30 seconds.
func Run(t *testing.T, s Subject) {
	checks := []struct {
		name string
		run  func(*testing.T, *rig)
	}{
		{"EveryKindAndSize", everyKindAndSize},
		{"Batches", batches},
		{"ConcurrentSend", concurrentSend},
		{"ClientsStayApart", clientsStayApart},
		{"Bypass", bypassComesFirst},
		{"StalledPeer", stalledPeer},
		{"Close", closeEnds},
	}
	for _, family := range [][2]string{{"IPv4", "127.0.0.1:0"}, {"IPv6", "[::1]:0"}} {
		t.Run(family[0], func(t *testing.T) {
			probe, err := net.ListenPacket("udp", family[1])
			if err != nil {
				t.Skipf("no loopback address of this family: %v", err)
			}
			probe.Close()
			for _, check := range checks {
				t.Run(check.name, func(t *testing.T) { check.run(t, newRig(t, s, family[1])) })
			}
		})
	}
}

func everyKindAndSize(t *testing.T, r *rig) {
	client, server := r.connect(t)
	control := Data(1, 1<<63|5, 1120)
	packets := [][]byte{Initiation(1, transport.Key{}), Response(2, 1, r.ClientKey), Cookie(1), control}
	// The largest is what a server at the stock MTU sends, whatever ours is.
	for i, size := range []int{32, 48, 64, 96, 257, 512, 1200, r.fullSize(), 1452} {
		packets = append(packets, Data(1, uint64(i), size))
	}
	for _, p := range packets {
		cross(t, client, server, p)
		cross(t, server, client, p)
	}
}

func batches(t *testing.T, r *rig) {
	client, server := r.connect(t)
	for _, sizes := range [][]int{{r.fullSize()}, {96}, {r.fullSize(), r.fullSize(), 32, 512, 512, 96}} {
		var batch [][]byte
		for i := range 24 {
			batch = append(batch, Data(1, uint64(i), sizes[i%len(sizes)]))
		}
		cross(t, client, server, batch...)
		cross(t, server, client, batch...)
	}
	if err := client.send(nil); err != nil {
		t.Errorf("an empty batch: %v", err)
	}
}

func concurrentSend(t *testing.T, r *rig) {
	client, server := r.connect(t)
	for _, way := range [][2]*end{{client, server}, {server, client}} {
		var senders sync.WaitGroup
		var want [][]byte
		for i := range 16 {
			p := Data(1, uint64(i), 128)
			want = append(want, p)
			senders.Go(func() {
				if err := way[0].send([][]byte{bytes.Clone(p)}); err != nil {
					t.Errorf("Send: %v", err)
				}
			})
		}
		senders.Wait()
		way[1].expect(t, want)
	}
}

func clientsStayApart(t *testing.T, r *rig) {
	var pairs [3][2]*end
	for i := range pairs {
		pairs[i][0], pairs[i][1] = r.connect(t)
	}
	for i, pair := range pairs {
		cross(t, pair[0], pair[1], Data(uint32(i), 1, 64))
		cross(t, pair[1], pair[0], Data(uint32(i), 2, 64))
	}
}

func bypassComesFirst(t *testing.T, r *rig) {
	refusal := errors.New("refused by the hook")
	path, err := r.candidate.Connect(t.Context(), func(string, syscall.RawConn) error { return refusal })
	if err == nil {
		path.Close()
	}
	if !errors.Is(err, refusal) {
		t.Errorf("dial with a failing bypass hook: got %v, want the hook's error", err)
	}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if path, err := r.candidate.Connect(cancelled, nil); err == nil {
		path.Close()
		t.Error("a dial with a cancelled context succeeded")
	}
}

// stalledPeer sends far more than any buffer holds to an end that has stopped reading.
func stalledPeer(t *testing.T, r *rig) {
	client, server := r.connect(t)
	for _, from := range []*end{client, server} {
		finishes(t, "Send to a stalled peer", func() {
			for range 400 {
				batch := make([][]byte, 32)
				for i := range batch {
					batch[i] = Data(1, uint64(i), r.fullSize())
				}
				if from.send(batch) != nil {
					return // giving up on the peer is allowed; waiting for it is not
				}
			}
		})
	}
	finishes(t, "Close with a stalled peer", func() {
		client.path.Close()
		r.listener.Close()
	})
}

func closeEnds(t *testing.T, r *rig) {
	client, _ := r.connect(t)
	for range 2 {
		if err := client.path.Close(); err != nil {
			t.Errorf("Close: %v", err)
		}
	}
	if err := await(t, "the end of Receive", client.ended); !errors.Is(err, net.ErrClosed) {
		t.Errorf("Receive after Close: got %v, want net.ErrClosed", err)
	}
	if err := client.send([][]byte{Data(1, 1, wire.KeepaliveSize)}); !errors.Is(err, net.ErrClosed) {
		t.Errorf("Send after Close: got %v, want net.ErrClosed", err)
	}

	_, server := r.connect(t)
	for range 2 {
		if err := r.listener.Close(); err != nil {
			t.Errorf("the listener's Close: %v", err)
		}
	}
	if err := await(t, "the end of Serve", r.served); !errors.Is(err, net.ErrClosed) {
		t.Errorf("Serve after Close: got %v, want net.ErrClosed", err)
	}
	_ = await(t, "Closed on an open flow", server.ended)
}
