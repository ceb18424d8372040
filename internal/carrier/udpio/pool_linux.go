//go:build !plainudp

package udpio

import (
	"net"
	"runtime"
	"sync"
)

// maxPollers is the most goroutines that a pool reads with.
const maxPollers = 16

// A Pool reads many sockets with one goroutine for each processor. A goroutine
// for each socket would cost more than all else that a relay keeps of a client.
// The zero value is ready, and holds nothing until a socket is added.
type Pool struct {
	mu      sync.Mutex
	pollers []*poller
	added   int
	closed  bool
	running sync.WaitGroup
}

// Add takes the place of c.Receive, and must not overlap c.Close. Other sockets
// wait for deliver. Unless Add fails, ended gets what Receive would return: once,
// in a goroutine of its own, and perhaps during a last deliver.
func (p *Pool) Add(c *Conn, deliver func(from Peer, packets [][]byte), ended func(error)) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return net.ErrClosed
	}
	if len(p.pollers) < min(runtime.NumCPU(), maxPollers) {
		next, err := newPoller(&p.running)
		if err != nil {
			return err
		}
		p.pollers = append(p.pollers, next)
		p.running.Go(next.run)
	}
	p.added++
	return p.pollers[p.added%len(p.pollers)].add(c, deliver, ended)
}

// Close ends the reading of every socket, and waits for the callbacks.
func (p *Pool) Close() {
	p.mu.Lock()
	p.closed = true
	for _, poller := range p.pollers {
		poller.epoll.Close()
	}
	p.mu.Unlock()
	p.running.Wait()
}
