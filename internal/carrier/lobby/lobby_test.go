package lobby

import (
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/wgmux/wgmux/internal/carrier/fair"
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

func from(address string) fair.Source { return fair.From(netip.MustParseAddr(address)) }

func enter(l *Lobby) *caller {
	c := &caller{batches: make(chan [][]byte), gone: make(chan struct{})}
	go l.Enter(from("192.0.2.1"), func() { c.Close() }).Serve(c, func(_ transport.Flow, first [][]byte) transport.Receiver {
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

// A flood of 1,000 connections a second turns the lobby over in half a second.
// The client takes longer than that over each stage that the flood is not in.
func TestAFarClientOutlastsAFlood(t *testing.T) {
	const home, proxy = "192.0.2.1", "127.0.0.1"
	behind := func(address string) []netip.Addr { return []netip.Addr{netip.MustParseAddr(address)} }
	for name, c := range map[string]struct {
		client, flood string
		act           func(*Guest)
		speaking      int // milliseconds
		invited       int
	}{
		"idle, from elsewhere":     {home, "192.0.2.2", func(*Guest) {}, 2000, 2000},
		"speaking, from elsewhere": {home, "192.0.2.2", (*Guest).Spoke, 2000, 2000},
		"idle, from the same NAT":  {home, home, func(*Guest) {}, 2000, 2000},
		"visitors through a proxy": {proxy, proxy, (*Guest).Spoke, 300, 2000},
		"invited, through a proxy": {proxy, proxy, func(g *Guest) { g.Invite(behind("192.0.2.2")) }, 2000, 2000},
	} {
		var l Lobby
		flood := func(milliseconds int) {
			for range milliseconds {
				c.act(l.Enter(from(c.flood), func() {}))
			}
		}
		flood(1000)
		evicted := false
		client := l.Enter(from(c.client), func() { evicted = true })
		flood(10)
		client.Spoke()
		flood(c.speaking)
		client.Invite(behind(home))
		flood(c.invited)
		if evicted || l.waiting.Len() != Capacity {
			t.Errorf("%s: evicted is %v, and %d wait", name, evicted, l.waiting.Len())
		}
		l.Close()
	}
}
