package wasm_test

import (
	"context"
	"strings"
	"testing"
	"time"

	a "github.com/wgmux/wgmux/internal/testkit/asm"
	"github.com/wgmux/wgmux/internal/wasm/abi"
	"github.com/wgmux/wgmux/internal/wg/wgstack"
	"github.com/wgmux/wgmux/multiplexer"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/relay"
	"github.com/wgmux/wgmux/transport/transporttest"
)

// A tunnel is two real WireGuard devices, with a multiplexer and a relay between.
type tunnel struct {
	t              *testing.T
	client, server wgstack.Identity
	relay          *relay.Relay
	mux            *multiplexer.Multiplexer
	echo           wgstack.Echo
}

var (
	secret   = transport.Secret{1}
	plainUDP = transporttest.Subject{
		Listen:    transport.ListenUDP,
		Candidate: transport.UDP,
	}
)

func newTunnel(t *testing.T) *tunnel {
	tn := &tunnel{t: t, client: wgstack.NewIdentity(2), server: wgstack.NewIdentity(1)}
	host, address, err := wgstack.NewServer(tn.server, tn.client)
	t.Cleanup(must(host, err)(t).Close)
	tn.relay = relay.New(transport.UDP(address), relay.Options{ServerKey: tn.server.Key, Secrets: []transport.Secret{secret}})
	t.Cleanup(func() { tn.relay.Close() })
	return tn
}

// offer has the relay listen as server does, and returns client's candidate for that port.
func (tn *tunnel) offer(server, client transporttest.Subject) transport.Candidate {
	listener := must(server.Listen(loopback))(tn.t)
	go tn.relay.Serve(listener) //nolint:errcheck // ends with Close
	return client.Candidate(listener.Addr().String())
}

// connect races the candidates, and opens a TCP connection through the tunnel.
func (tn *tunnel) connect(stagger time.Duration, candidates ...transport.Candidate) {
	t := tn.t
	options := multiplexer.Options{ClientKey: tn.client.Key, ServerKey: tn.server.Key, Secret: secret, Stagger: stagger}
	tn.mux = must(multiplexer.New(candidates, options))(t)
	host := must(wgstack.NewClient(tn.client, tn.server, tn.mux, tn.mux.Status().MTU))(t)
	t.Cleanup(host.Close)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	tn.echo = must(host.DialEcho(ctx, tn.server))(t)
}

// expect checks that bytes cross, and which candidate carries them.
func (tn *tunnel) expect(size int, selected transport.Candidate) {
	tn.t.Helper()
	if err := tn.echo.Exchange(size); err != nil || tn.mux.Status().Selected != selected.Name {
		tn.t.Fatalf("want a tunnel over %s; got error %v and %+v", selected.Name, err, tn.mux.Status())
	}
}

func TestModulesCarryATunnel(t *testing.T) {
	for _, s := range shipped {
		t.Run(s.name, func(t *testing.T) {
			tn := newTunnel(t)
			disguise := subject(t, module(t, "modules/"+s.name), s.query)
			// To plain UDP, this port is as silent as a blocked one.
			blocked := tn.offer(subject(t, module(t, "modules/stun"), ""), plainUDP)
			disguised := tn.offer(disguise, disguise)
			tn.connect(-1, blocked, disguised)
			tn.expect(1<<20, disguised)
		})
	}
}

func TestTunnelOutlivesHostileModules(t *testing.T) {
	for _, h := range hostile[:mainHostile] {
		t.Run(h.name, func(t *testing.T) {
			// It behaves until it sees a large packet.
			m, _ := loadAssembled(t, bodies{"wgmux_encode": a.Seq(
				a.Const(4), a.Load, a.Const(1300), a.Less, a.If(passOn(abi.Send), a.Return), h.body, a.Unreachable,
			)})
			tn := newTunnel(t)
			turncoat := tn.offer(plainUDP, subject(t, m, ""))
			native := tn.offer(plainUDP, plainUDP)
			tn.connect(0, turncoat)
			tn.expect(100, turncoat)
			if err := tn.mux.SetCandidates([]transport.Candidate{turncoat, native}); err != nil {
				t.Fatal(err)
			}
			tn.expect(100_000, native)
			if c := tn.mux.Status().Candidates[0]; !strings.Contains(c.Error, h.reason) {
				t.Errorf("the status is %+v, want %q", c, h.reason)
			}
		})
	}
}

func TestTunnelStartsBesideAModuleThatTraps(t *testing.T) {
	m, _ := loadAssembled(t, bodies{"wgmux_open": a.Unreachable})
	tn := newTunnel(t)
	native := tn.offer(plainUDP, plainUDP)
	tn.connect(0, tn.offer(plainUDP, subject(t, m, "")), native)
	tn.expect(100_000, native)
}

func TestTunnelOutlivesAStrangerWhoCrashesTheRelaysModule(t *testing.T) {
	m, log := loadAssembled(t, bodies{"wgmux_decode": a.Seq(a.Const(4), a.Load, a.Const(1), a.Equal, a.If(a.Forever()), passOn(abi.Deliver))})
	tn := newTunnel(t)
	only := tn.offer(subject(t, m, ""), plainUDP)
	tn.connect(0, only)
	stranger := must(only.Connect(t.Context(), nil))(t)
	defer stranger.Close()
	if err := stranger.Send([][]byte{{0}}); err != nil {
		t.Fatal(err)
	}
	tn.expect(100_000, only)
	if log.Count("will start it afresh") != 1 {
		t.Error("the module did not crash")
	}
}
