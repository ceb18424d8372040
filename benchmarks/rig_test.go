package benchmarks

import (
	"encoding/binary"
	"sync/atomic"
	"testing"
	"time"

	"github.com/wgmux/wgmux/internal/wg/wire"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/transporttest"
)

const (
	anyPort     = "127.0.0.1:0"
	clientIndex = 1
	serverIndex = 2
)

var (
	clientKey = transport.Key{1}
	serverKey = transport.Key{2}
)

// An echo answers as WireGuard would, without its cryptography.
type echo struct{ transport.Flow }

func (e echo) Deliver(packets [][]byte) {
	for i, p := range packets {
		if wire.Classify(p) == wire.Initiation {
			packets[i] = transporttest.Response(serverIndex, wire.Sender(p), clientKey)
		} else {
			binary.LittleEndian.PutUint32(p[4:], clientIndex)
		}
	}
	_ = e.Send(packets) // a loss shows as a stall
}

func (echo) Closed() {}

// serveEcho returns the candidate that reaches a new echo server.
func serveEcho(tb testing.TB, s transporttest.Subject) transport.Candidate {
	l, err := s.Listen(anyPort)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { l.Close() })
	go func() {
		_ = l.Serve(func(flow transport.Flow, first [][]byte) transport.Receiver {
			if user, ok := flow.(transport.ClientKeyUser); ok {
				user.SetClientKey(clientKey)
			}
			echo{flow}.Deliver(first)
			return echo{flow}
		})
	}()
	return s.Candidate(l.Addr().String())
}

func dial(tb testing.TB, c transport.Candidate) transport.ObfuscatedTransport {
	t, err := c.Connect(tb.Context(), nil)
	if err != nil {
		tb.Fatal(err)
	}
	return t
}

// A pump keeps packets circulating between a transport and an echo server:
// each one that comes back is sent again, from the goroutine that received it.
type pump struct {
	tb        testing.TB
	transport transport.ObfuscatedTransport
	spare     [][]byte
	left      atomic.Int64 // to send
	returned  atomic.Int64
	goal      atomic.Int64
	done      chan struct{}
	stalls    int
	watchdog  *time.Ticker
}

func newPump(tb testing.TB, t transport.ObfuscatedTransport, size, window int) *pump {
	p := &pump{tb: tb, transport: t, done: make(chan struct{}, 1), watchdog: time.NewTicker(200 * time.Millisecond)}
	for i := range window {
		p.spare = append(p.spare, transporttest.Data(serverIndex, uint64(i), size+wire.KeepaliveSize))
	}
	tb.Cleanup(func() { t.Close() })
	go func() { _ = t.Receive(p.recycle) }()
	p.send([][]byte{transporttest.Initiation(clientIndex, serverKey)})
	select {
	case <-p.done:
	case <-time.After(20 * time.Second):
		tb.Fatal("no response")
	}
	p.run(20 * window)
	return p
}

func (p *pump) recycle(packets [][]byte) {
	n := int64(len(packets))
	if wire.Classify(packets[0]) == wire.Data {
		if left := p.left.Add(-n) + n; left > 0 {
			p.send(readdress(packets[:min(n, left)]))
		}
		if p.returned.Add(n) < p.goal.Load() {
			return
		}
	}
	select {
	case p.done <- struct{}{}:
	default:
	}
}

func readdress(packets [][]byte) [][]byte {
	for _, p := range packets {
		binary.LittleEndian.PutUint64(p, serverIndex<<32|uint64(wire.Data))
		binary.LittleEndian.PutUint64(p[8:], 1)
	}
	return packets
}

func (p *pump) send(packets [][]byte) { _ = p.transport.Send(packets) } // a failure shows as a stall

// run returns when n packets have been there and back.
func (p *pump) run(n int) {
	goal := p.returned.Load() + int64(n)
	p.goal.Store(goal)
	var scratch [256][]byte
	prime := func() {
		missing := goal - p.returned.Load()
		first := max(min(missing, int64(len(p.spare))), 0)
		p.left.Store(missing - first)
		p.send(readdress(append(scratch[:0], p.spare[:first]...)))
	}
	prime()
	seen := int64(-1)
	idle := 0
	for p.returned.Load() < goal {
		select {
		case <-p.done:
		case <-p.watchdog.C:
			if now := p.returned.Load(); now != seen {
				seen = now
				idle = 0
				continue
			}
			idle++
			if idle == 100 {
				p.tb.Fatal("nothing comes back")
			}
			p.stalls++ // the rest was lost
			prime()
		}
	}
}
