package demo

import (
	"crypto/rand"
	"errors"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/internal/cli/demo/censor"
	"github.com/wgmux/wgmux/internal/wg/wgstack"
	"github.com/wgmux/wgmux/lwo"
	"github.com/wgmux/wgmux/multiplexer"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/relay"
	"github.com/wgmux/wgmux/transport/ss"
	"github.com/wgmux/wgmux/transport/veil"
)

// A world is everything that the demo runs.
type world struct {
	server  wgstack.Identity
	client  *wgstack.Host
	mux     *multiplexer.Multiplexer
	censors map[string]*censor.Censor // by candidate
	moved   atomic.Pointer[time.Time]
	closers []func()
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
	shadowsocks := ss.Options{Method: "chacha20-ietf-poly1305", Password: rand.Text()}
	add("ss", serve(ss.Listen(anyPort, shadowsocks)), censor.Signature, func(address string) transport.Candidate {
		c, err := ss.Candidate(address, shadowsocks)
		failure = errors.Join(failure, err)
		return c
	})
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
