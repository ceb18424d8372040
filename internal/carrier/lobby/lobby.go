// Package lobby keeps track of a listener's connections, and limits in number
// and time those that no [transport.Acceptor] has accepted.
package lobby

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/wgmux/wgmux/transport"
)

const (
	// Capacity is how many connections may wait. One more evicts the oldest,
	// so idle strangers cannot lock clients out.
	Capacity = 512
	// Timeout is how long one may wait, whatever it sends. It is what nginx
	// allows for a request, so it sets no listener apart.
	Timeout = 60 * time.Second
)

// A Lobby is a set of connections. The zero value is empty and open.
type Lobby struct {
	mu      sync.Mutex
	guests  map[*Guest]struct{}
	waiting []*Guest // oldest first
	closed  bool
	serving sync.WaitGroup
}

// A Guest is one connection.
type Guest struct {
	lobby    *Lobby
	hangUp   func()
	deadline *time.Timer
}

// Enter adds a connection. The lobby ends it with hangUp, which may be called
// more than once, and before Enter returns.
func (l *Lobby) Enter(hangUp func()) *Guest {
	g := &Guest{lobby: l, hangUp: hangUp}
	var evicted *Guest
	l.mu.Lock()
	g.deadline = time.AfterFunc(Timeout, g.evict)
	if l.guests == nil {
		l.guests = map[*Guest]struct{}{}
	}
	l.guests[g] = struct{}{}
	l.waiting = append(l.waiting, g)
	if l.closed {
		evicted = g
	} else if len(l.waiting) > Capacity {
		evicted = l.waiting[0]
	}
	l.mu.Unlock()
	if evicted != nil {
		evicted.evict()
	}
	return g
}

// EvictOldest ends the connection that has waited longest, if any waits.
func (l *Lobby) EvictOldest() bool {
	l.mu.Lock()
	if len(l.waiting) == 0 {
		l.mu.Unlock()
		return false
	}
	oldest := l.waiting[0]
	l.mu.Unlock()
	oldest.evict()
	return true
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

// Leave forgets a connection that has ended. It may be called again.
func (g *Guest) Leave() {
	g.lobby.mu.Lock()
	defer g.lobby.mu.Unlock()
	g.stopWaiting()
	delete(g.lobby.guests, g)
}

func (g *Guest) stopWaiting() {
	g.deadline.Stop()
	if i := slices.Index(g.lobby.waiting, g); i >= 0 {
		g.lobby.waiting = slices.Delete(g.lobby.waiting, i, i+1)
	}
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
			g.stopWaiting()
			l.mu.Unlock()
		}
	})
	flow.Close()
	if receiver != nil {
		receiver.Closed()
	}
}
