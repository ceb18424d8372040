// Package demo runs two real WireGuard devices, a relay and a censor in one
// process, on loopback, and tells what happens.
package demo

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"slices"
	"sync/atomic"
	"text/tabwriter"
	"time"

	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/internal/cli/demo/censor"
	"github.com/wgmux/wgmux/internal/wg/wgstack"
	"github.com/wgmux/wgmux/lwo"
	"github.com/wgmux/wgmux/multiplexer"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/relay"
	"github.com/wgmux/wgmux/transport/veil"
)

const (
	chunk  = 4 << 10
	chunks = 2048
	// patience is for each chunk, so that a busy machine only takes longer.
	patience = 30 * time.Second
)

var errStalled = fmt.Errorf("nothing crossed for %v", patience)

// A world is everything that the demo runs.
type world struct {
	server  wgstack.Identity
	client  *wgstack.Host
	mux     *multiplexer.Multiplexer
	censors map[string]*censor.Censor // by candidate
	moved   atomic.Pointer[time.Time]
	closers []func()
}

// Run fails unless a whole transfer crosses the tunnel, across a cut.
func Run(ctx context.Context, out io.Writer) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stall := time.AfterFunc(patience, func() { cancel(errStalled) })
	defer stall.Stop()
	w := &world{censors: map[string]*censor.Censor{}}
	defer func() {
		for _, f := range slices.Backward(w.closers) {
			f()
		}
	}()
	if err := w.build(); err != nil {
		return err
	}

	fmt.Fprint(out, "Two WireGuard peers, and a censor that drops WireGuard and blocks lwo1's port.\n\n")
	start := time.Now()
	echo, err := w.client.DialEcho(ctx, w.server)
	if err != nil {
		w.show(out)
		return cmp.Or(context.Cause(ctx), err)
	}
	first := w.mux.Status().Selected
	fmt.Fprintf(out, "Connected over %s after %d ms.\n", first, time.Since(start).Milliseconds())
	w.show(out)

	var cut time.Time
	for i := range chunks {
		if i == chunks/2 {
			fmt.Fprintf(out, "%d MiB into a TCP transfer, the censor cuts %s.\n", i*chunk>>20, first)
			w.censors[first].Set(censor.Everything)
			cut = time.Now()
		}
		stall.Reset(patience)
		if err := echo.Exchange(chunk); err != nil {
			w.show(out)
			return fmt.Errorf("the transfer stopped: %w", cmp.Or(context.Cause(ctx), err))
		}
	}
	fmt.Fprintf(out, "Moved to %s after %d ms, and the same TCP connection went on.\n",
		w.mux.Status().Selected, w.moved.Load().Sub(cut).Milliseconds())
	w.show(out)
	fmt.Fprintf(out, "%d MiB crossed the tunnel each way, intact.\n", chunks*chunk>>20)
	return nil
}

func (w *world) show(out io.Writer) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, c := range w.mux.Status().Candidates {
		seen := w.censors[c.Name]
		fmt.Fprintf(table, "  %s\t%s\tcensor passed %d, dropped %d\n", c.Name, c.State, seen.Passed.Load(), seen.Dropped.Load())
	}
	table.Flush()
	fmt.Fprintln(out)
}

func (w *world) build() error {
	var secret transport.Secret
	rand.Read(secret[:])
	client := wgstack.NewIdentity(2)
	w.server = wgstack.NewIdentity(1)
	serverKey := w.server.Key

	server, address, err := wgstack.NewServer(w.server, client)
	if err != nil {
		return err
	}
	r := relay.New(transport.UDP(address), relay.Options{ServerKey: serverKey, Secrets: []transport.Secret{secret}})
	w.closers = append(w.closers, server.Close, func() { r.Close() })

	const anyPort = "127.0.0.1:0"
	var failure error
	serve := func(l transport.Listener, err error) netip.AddrPort {
		failure = errors.Join(failure, err)
		if err != nil {
			return netip.AddrPort{}
		}
		go func() { _ = r.Serve(l) }() // until r is closed
		return l.Addr()
	}
	var candidates []transport.Candidate
	add := func(name string, to netip.AddrPort, rule censor.Rule, candidate func(address string) transport.Candidate) {
		middle, err := censor.New(to, rule)
		failure = errors.Join(failure, err)
		if err != nil {
			return
		}
		c := candidate(middle.Addr())
		c.Name = name
		c.NoControl = name == "udp"
		candidates = append(candidates, c)
		w.censors[name] = middle
		w.closers = append(w.closers, middle.Close)
	}
	add("udp", netip.MustParseAddrPort(address), censor.Signature, transport.UDP)
	add("lwo1", serve(lwo.ListenV1(anyPort, serverKey)), censor.Everything,
		func(address string) transport.Candidate { return lwo.V1(address, serverKey, client.Key) })
	add("lwo2", serve(lwo.ListenV2(anyPort, serverKey)), censor.Signature,
		func(address string) transport.Candidate { return lwo.V2(address, serverKey) })
	add("veil", serve(veil.Listen(anyPort, secret)), censor.Signature,
		func(address string) transport.Candidate { return veil.Candidate(address, secret) })
	if failure != nil {
		return failure
	}

	w.mux, err = multiplexer.New(candidates, multiplexer.Options{
		ClientKey: client.Key, ServerKey: serverKey, Secret: secret,
		OnCommit: func(string, firewall.Endpoint) { w.moved.Store(new(time.Now())) },
	})
	if err != nil {
		return err
	}
	w.closers = append(w.closers, func() { w.mux.Close() })
	if w.client, err = wgstack.NewClient(client, w.server, w.mux, w.mux.Status().MTU); err != nil {
		return err
	}
	w.closers = append(w.closers, w.client.Close)
	return nil
}
