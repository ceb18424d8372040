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

	hold := func(from netip.AddrPort) *udpServerFlow {
		f := l.flow(flowKey{l.conns[0], udpio.Peer{Addr: from}})
		l.holdOrForget(f)
		f.deadline.Stop() // so that only the limit ends a flow, however slow the machine
		return f
	}
	bystander := hold(netip.MustParseAddrPort("127.0.0.2:1"))
	var flows []*udpServerFlow
	for port := range uint16(maxHandshaking - 1 + excess) {
		flows = append(flows, hold(netip.AddrPortFrom(l.Addr().Addr(), 1+port)))
	}

	if len(l.flows) != maxHandshaking || l.handshaking.Len() != maxHandshaking {
		t.Fatalf("%d flows, of which %d are handshaking; want %d", len(l.flows), l.handshaking.Len(), maxHandshaking)
	}
	if bystander.closed.Load() {
		t.Error("another source paid")
	}
	for i, f := range flows {
		evicted := i < excess
		if f.closed.Load() != evicted {
			t.Errorf("flow %d: closed is %v, want %v", i, f.closed.Load(), evicted)
		}
	}
}
