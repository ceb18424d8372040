// Package lobby keeps track of a listener's connections, and limits in number
// and time those that no [transport.Acceptor] has accepted.
package lobby

import (
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/wgmux/wgmux/internal/carrier/fair"
	"github.com/wgmux/wgmux/transport"
)

const (
	// Capacity is how many connections may wait. One more evicts the one that
	// [fair.Queue.Payer] names, so strangers cannot lock clients out.
	Capacity = 512
	// Timeout is how long one may wait, whatever it sends. It is what nginx
	// allows for a request, so it sets no listener apart.
	Timeout = 60 * time.Second
)

// How far a connection has come. A client stays in each stage for a round trip
// or so, and has to outlast only the strangers in that one.
const (
	silent fair.Stage = iota
	speaking
	invited
)

// A Lobby is a set of connections. The zero value is empty and open.
type Lobby struct {
	mu      sync.Mutex
	guests  map[*Guest]struct{}
	waiting fair.Queue[*Guest]
	closed  bool
	serving sync.WaitGroup
}

// A Guest is one connection.
type Guest struct {
	lobby    *Lobby
	hangUp   func()
	deadline *time.Timer

	// Under the lobby's lock.
	source   fair.Source
	holders  int
	accepted bool
	onLeave  func()
}

// Enter adds a connection. The lobby ends it with hangUp, which may be called
// more than once, and before Enter returns.
func (l *Lobby) Enter(source fair.Source, hangUp func()) *Guest {
	g := &Guest{lobby: l, hangUp: hangUp, source: source}
	var evicted *Guest
	l.mu.Lock()
	g.deadline = time.AfterFunc(Timeout, g.evict)
	if l.guests == nil {
		l.guests = map[*Guest]struct{}{}
	}
	l.guests[g] = struct{}{}
	l.waiting.Add(g, silent, source)
	if l.closed {
		evicted = g
	} else if l.waiting.Len() > Capacity {
		evicted = l.waiting.Payer()
	}
	l.mu.Unlock()
	if evicted != nil {
		evicted.evict()
	}
	return g
}

// MakeRoom ends a connection that waits, and reports whether there was one.
func (l *Lobby) MakeRoom() bool {
	l.mu.Lock()
	payer := l.waiting.Payer()
	l.mu.Unlock()
	if payer != nil {
		payer.evict()
	}
	return payer != nil
}

// Close ends every connection, and any that enters later.
func (l *Lobby) Close() {
	l.mu.Lock()
	l.closed = true
	guests := slices.Collect(maps.Keys(l.guests))
	l.mu.Unlock()
	for _, g := range guests {
		g.evict()
	}
}

// Wait returns when every [Guest.Serve] has. Call it after Close.
func (l *Lobby) Wait() { l.serving.Wait() }

// Spoke notes that the connection's first bytes have come.
func (g *Guest) Spoke() { g.advance(speaking, nil) }

// Invite notes that the connection has asked for a tunnel, with the right path
// and token. Proxies may have named whom they pass on, the nearest first.
func (g *Guest) Invite(forwardedFor []netip.Addr) { g.advance(invited, forwardedFor) }

func (g *Guest) advance(stage fair.Stage, forwardedFor []netip.Addr) {
	l := g.lobby
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, addr := range forwardedFor {
		g.source = g.source.Behind(addr)
	}
	if l.waiting.Has(g) {
		l.waiting.Add(g, stage, g.source)
	}
}

// Source returns where the connection comes from.
func (g *Guest) Source() fair.Source {
	g.lobby.mu.Lock()
	defer g.lobby.mu.Unlock()
	return g.source
}

// Leave forgets a connection that has ended. It may be called again.
func (g *Guest) Leave() {
	g.lobby.mu.Lock()
	defer g.lobby.mu.Unlock()
	g.stopWaiting()
	delete(g.lobby.guests, g)
	if g.onLeave != nil {
		g.onLeave()
	}
}

// OnLeave has cancel called when the connection is closed or evicted, or now if it
// has been. That is under the lobby's lock, and may be more than once.
func (g *Guest) OnLeave(cancel func()) {
	g.lobby.mu.Lock()
	defer g.lobby.mu.Unlock()
	g.onLeave = cancel
	if _, present := g.lobby.guests[g]; !present {
		cancel()
	}
}

func (g *Guest) stopWaiting() {
	g.deadline.Stop()
	g.lobby.waiting.Remove(g)
}

func (g *Guest) evict() {
	g.Leave()
	g.hangUp()
}

// A Flow is a [transport.Flow] that can also be read.
type Flow interface {
	transport.Flow
	Receive(deliver func(packets [][]byte)) error
}

// Serve offers each of flow's batches to accept until it takes one, and gives
// the rest to the receiver. It returns when the flow has ended, and closes it.
func (g *Guest) Serve(flow Flow, accept transport.Acceptor) {
	l := g.lobby
	l.mu.Lock()
	if l.closed {
		l.mu.Unlock()
		flow.Close()
		return
	}
	l.serving.Add(1)
	l.mu.Unlock()
	defer l.serving.Done()

	var receiver transport.Receiver
	_ = flow.Receive(func(packets [][]byte) { // a client's leaving is no news
		if receiver != nil {
			receiver.Deliver(packets)
			return
		}
		receiver = accept(flow, packets)
		if receiver != nil {
			l.mu.Lock()
			g.accepted = true
			g.stopWaiting()
			l.mu.Unlock()
		}
	})
	flow.Close()
	if receiver != nil {
		receiver.Closed()
	}
}
