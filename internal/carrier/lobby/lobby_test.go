package lobby

import (
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/wgmux/wgmux/transport"
)

// A caller is a connection, and its own receiver.
type caller struct {
	batches   chan [][]byte
	gone      chan struct{}
	once      sync.Once
	delivered atomic.Int32
	told      atomic.Bool
}

func (c *caller) Send([][]byte) error { return nil }
func (c *caller) Deliver([][]byte)    { c.delivered.Add(1) }
func (c *caller) Closed()             { c.told.Store(true) }

func (*caller) RemoteAddr() netip.AddrPort { return netip.AddrPort{} }

func (c *caller) Close() error {
	c.once.Do(func() { close(c.gone) })
	return nil
}

func (c *caller) Receive(deliver func([][]byte)) error {
	for {
		select {
		case batch := <-c.batches:
			deliver(batch)
		case <-c.gone:
			return net.ErrClosed
		}
	}
}

func (c *caller) say(word string) { c.batches <- [][]byte{[]byte(word)} }

func (c *caller) ended() bool {
	synctest.Wait()
	select {
	case <-c.gone:
		return true
	default:
		return false
	}
}

func enter(l *Lobby) *caller {
	c := &caller{batches: make(chan [][]byte), gone: make(chan struct{})}
	go l.Enter(func() { c.Close() }).Serve(c, func(_ transport.Flow, first [][]byte) transport.Receiver {
		if string(first[0]) != "hello" {
			return nil
		}
		return c
	})
	synctest.Wait()
	return c
}

func TestTimeLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var l Lobby
		stranger := enter(&l)
		client := enter(&l)
		time.Sleep(Timeout - time.Second)
		stranger.say("junk")
		client.say("junk")
		client.say("hello")
		if stranger.ended() {
			t.Error("junk ended a connection early")
		}
		time.Sleep(time.Second)
		if !stranger.ended() || client.ended() {
			t.Fatal("want the stranger alone to end at the timeout")
		}
		client.say("data")
		l.Close()
		l.Wait()
		if client.delivered.Load() != 1 || !client.told.Load() || stranger.told.Load() {
			t.Error("want one batch and Closed for the client, and nothing for the stranger")
		}
		if !enter(&l).ended() {
			t.Error("a closed lobby kept a connection")
		}
	})
}

func TestOldestStrangerIsEvicted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var l Lobby
		defer l.Close()
		client := enter(&l)
		client.say("hello")
		var strangers []*caller
		for range Capacity + 2 {
			strangers = append(strangers, enter(&l))
		}
		for i, c := range strangers {
			if c.ended() != (i < 2) {
				t.Errorf("stranger %d: ended is %v", i, c.ended())
			}
		}
		if client.ended() {
			t.Error("an accepted client was evicted")
		}
	})
}
