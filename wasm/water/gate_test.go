package water

import (
	"io"
	"net"
	"net/netip"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/wgmux/wgmux/internal/carrier/fair"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/tcp"
	"github.com/wgmux/wgmux/transport/transporttest"
)

// A crowd counts the instances that a gate allows.
type crowd struct {
	gate             gate
	started, running atomic.Int64
}

// come is a connection that stays until it is evicted, or the test ends.
func (c *crowd) come(t *testing.T, source int) *ticket {
	evicted := make(chan struct{})
	addr := netip.AddrFrom4([4]byte{10, byte(source >> 8), byte(source), 1})
	ticket := c.gate.enqueue(fair.From(addr), func() { close(evicted) })
	go func() {
		defer ticket.release()
		for admitted := ticket.admitted; ; admitted = nil {
			select {
			case <-admitted:
				c.started.Add(1)
				c.running.Add(1)
				defer c.running.Add(-1)
			case <-evicted:
				return
			case <-t.Context().Done():
				return
			}
		}
	}()
	synctest.Wait()
	return ticket
}

func (t *ticket) isAdmitted() bool {
	select {
	case <-t.admitted:
		return true
	default:
		return false
	}
}

func TestStrangersAreLimitedInNumberAndRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c crowd
		const span = 10 * time.Second
		for i := range 1000 {
			c.come(t, i)
			c.gate.mu.Lock()
			if c.running.Load() > maxStrangers || len(c.gate.waiting) > maxWaiting || c.gate.load.Len() > maxStrangers+maxWaiting {
				t.Errorf("%d run, and %d wait", c.running.Load(), len(c.gate.waiting))
			}
			c.gate.mu.Unlock()
			time.Sleep(span / 1000)
			synctest.Wait()
		}
		got := c.started.Load()
		if want := int64(startBurst + span/startInterval); got != want {
			t.Errorf("%d instances were started, want %d", got, want)
		}
	})
}

func TestOneSourceCannotLockOthersOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c crowd
		flood := func(span time.Duration) {
			for range span / (5 * time.Millisecond) {
				c.come(t, 1)
				time.Sleep(5 * time.Millisecond)
			}
			synctest.Wait()
		}
		flood(3 * time.Second)
		client := c.come(t, 2)
		flood(startInterval)
		if !client.isAdmitted() {
			t.Fatal("the client was not the next")
		}
		flood(6 * time.Second)
		c.gate.mu.Lock()
		defer c.gate.mu.Unlock()
		if !c.gate.load.Has(client) {
			t.Error("the client lost its instance")
		}
	})
}

func TestClientsAreLimitedInNumberOnly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c crowd
		for range maxInstances + 10 {
			c.come(t, 1).markKnown()
		}
		if c.running.Load() != maxInstances {
			t.Errorf("%d instances, want %d", c.running.Load(), maxInstances)
		}
	})
}

// An answerer sends each batch back.
type answerer struct{ transport.Flow }

func (a answerer) Deliver(packets [][]byte) { _ = a.Send(packets) } // a loss shows at the client

func (answerer) Closed() {}

func TestARelayKeepsOnlyThoseWhomWireGuardAnswered(t *testing.T) {
	l := must(own(t).Listen(loopback, nil))(t)
	defer l.Close()
	go l.Serve(func(flow transport.Flow, first [][]byte) transport.Receiver { //nolint:errcheck // ends with Close
		answerer{flow}.Deliver(first)
		return answerer{flow}
	})
	ask := func(c net.Conn, packet []byte) {
		frame := append([]byte{0, byte(len(packet))}, packet...)
		check(t, transfer(c, c, frame, frame))
	}
	come := func(packet []byte) net.Conn {
		candidate := tcp.Candidate(l.Addr().String())
		c := must(candidate.Dialer(l.Addr(), nil).Dial(t.Context()))(t)
		t.Cleanup(func() { c.Close() })
		check(t, c.SetDeadline(time.Now().Add(patience)))
		ask(c, packet)
		return c
	}
	data := transporttest.Data(1, 1, 32)
	client := come(data)
	first := come(transporttest.Cookie(1))
	for range maxStrangers {
		come(transporttest.Cookie(1))
	}
	must(io.ReadAll(first))(t)
	ask(client, data)
}
