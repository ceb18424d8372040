package transport

import (
	"net/netip"
	"testing"

	"github.com/wgmux/wgmux/internal/carrier/udpio"
	"github.com/wgmux/wgmux/internal/testkit/testenv"
)

// An unfinished codec is in a handshake that never ends.
type unfinished struct{ plain }

func (unfinished) Handshaking() bool { return true }

func TestOldestHandshakingFlowMakesRoom(t *testing.T) {
	const excess = 10
	newCodec := func(Wire) (Codec, error) { return unfinished{}, nil }
	l := testenv.Must(ListenCodec("127.0.0.1:0", newCodec)).(*udpListener)
	defer l.Close()

	var flows []*udpServerFlow
	for port := range uint16(maxHandshaking + excess) {
		stranger := udpio.Peer{Addr: netip.AddrPortFrom(l.Addr().Addr(), 1+port)}
		f := l.flow(flowKey{l.conns[0], stranger})
		l.holdOrForget(f)
		f.deadline.Stop() // so that only the limit ends a flow, however slow the machine
		flows = append(flows, f)
	}

	if len(l.flows) != maxHandshaking || len(l.handshaking) != maxHandshaking {
		t.Fatalf("%d flows, of which %d are handshaking; want %d", len(l.flows), len(l.handshaking), maxHandshaking)
	}
	for i, f := range flows {
		evicted := i < excess
		if f.closed.Load() != evicted {
			t.Errorf("flow %d: closed is %v, want %v", i, f.closed.Load(), evicted)
		}
	}
}
