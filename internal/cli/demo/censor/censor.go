// Package censor is a small middlebox for the demo and for tests: a loopback
// UDP forwarder that drops what a rule picks.
package censor

import (
	"errors"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/wgmux/wgmux/internal/wg/wire"
)

// maxFlows bounds the sockets; later clients are dropped.
const maxFlows = 256

// A Rule reports whether to drop a datagram on its way up to the server, or down.
type Rule func(datagram []byte, up bool) bool

// Signature drops WireGuard by its type, reserved bytes and lengths.
func Signature(datagram []byte, _ bool) bool { return wire.Classify(datagram) != wire.Junk }

// Everything blocks the port.
func Everything([]byte, bool) bool { return true }

// Slow drops what exceeds a rate, in bytes a second, in each direction.
func Slow(rate float64) Rule {
	const burst = 16 << 10
	var mu sync.Mutex
	paidUntil := map[bool]time.Time{}
	cost := func(bytes int) time.Duration { return time.Duration(float64(bytes) / rate * float64(time.Second)) }
	return func(datagram []byte, up bool) bool {
		mu.Lock()
		defer mu.Unlock()
		debt := max(time.Until(paidUntil[up]), 0)
		if debt > cost(burst) {
			return true
		}
		paidUntil[up] = time.Now().Add(debt + cost(len(datagram)))
		return false
	}
}

// A Censor stands in front of one server port.
type Censor struct {
	// Passed and Dropped count datagrams.
	Passed, Dropped atomic.Int64

	front   *net.UDPConn
	server  *net.UDPAddr
	rule    atomic.Pointer[Rule]
	running sync.WaitGroup
}

// New starts a Censor for the server at the given address.
func New(server netip.AddrPort, rule Rule) (*Censor, error) {
	front, err := net.ListenUDP("udp4", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, err
	}
	c := &Censor{front: front, server: net.UDPAddrFromAddrPort(server)}
	c.Set(rule)
	c.running.Go(c.serve)
	return c, nil
}

// Addr returns what clients dial in place of the server.
func (c *Censor) Addr() string { return c.front.LocalAddr().String() }

// Set replaces the rule.
func (c *Censor) Set(rule Rule) { c.rule.Store(&rule) }

// Close stops the Censor.
func (c *Censor) Close() {
	c.front.Close()
	c.running.Wait()
}

func (c *Censor) serve() {
	flows := map[netip.AddrPort]*net.UDPConn{}
	c.pump(c.front, true, func(datagram []byte, client netip.AddrPort) {
		back := flows[client]
		if back == nil && len(flows) < maxFlows {
			var err error
			if back, err = net.DialUDP("udp", nil, c.server); err != nil {
				return
			}
			flows[client] = back
			c.running.Go(func() {
				c.pump(back, false, func(datagram []byte, _ netip.AddrPort) { _, _ = c.front.WriteToUDPAddrPort(datagram, client) })
			})
		}
		if back != nil {
			_, _ = back.Write(datagram) // a middlebox may lose packets
		}
	})
	for _, back := range flows {
		back.Close()
	}
}

func (c *Censor) pump(from *net.UDPConn, up bool, forward func([]byte, netip.AddrPort)) {
	_ = from.SetReadBuffer(4 << 20) // a smaller one costs only speed
	buffer := make([]byte, 1<<16)
	for {
		n, source, err := from.ReadFromUDPAddrPort(buffer)
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil: // an ICMP error
		case (*c.rule.Load())(buffer[:n], up):
			c.Dropped.Add(1)
		default:
			c.Passed.Add(1)
			forward(buffer[:n], source)
		}
	}
}
