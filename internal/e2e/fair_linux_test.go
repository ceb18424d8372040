package e2e

import (
	"context"
	"fmt"
	"net"
	"testing"
	"time"

	"github.com/wgmux/wgmux/internal/carrier/lobby"
	"github.com/wgmux/wgmux/internal/testkit/netlab"
)

// idleFlood opens 1,000 connections a second from the middle host, until ctx
// ends. It closes full once they fill a lobby.
func (r *rig) idleFlood(ctx context.Context, address string, full chan<- struct{}) (opened int) {
	var held [2 * lobby.Capacity]net.Conn
	r.Middle.Do(func() {
		for start := time.Now(); ctx.Err() == nil; {
			time.Sleep(time.Until(start.Add(time.Duration(opened) * time.Millisecond)))
			conn, err := net.DialTimeout("tcp", address, time.Second)
			if err != nil {
				continue
			}
			if old := held[opened%len(held)]; old != nil {
				old.Close()
			}
			held[opened%len(held)] = conn
			opened++
			if opened == len(held) {
				close(full)
			}
		}
	})
	for _, conn := range held[:min(opened, len(held))] {
		conn.Close()
	}
	return opened
}

func TestAFarClientGetsInBesideIdleConnections(t *testing.T) {
	t.Parallel()
	r := newRig(t, netlab.Options{})
	r.Line(0).Set(netlab.Traffic{}, netlab.Conditions{Delay: 150 * time.Millisecond})
	r.secret = true
	r.relay("wss")

	ctx, stop := context.WithTimeout(t.Context(), patience)
	full := make(chan struct{})
	opened := make(chan int)
	start := time.Now()
	go func() { opened <- r.idleFlood(ctx, fmt.Sprint(netlab.Server4, ":", ports["wss"]), full) }()
	defer func() {
		stop()
		t.Logf("%d connections in %v", <-opened, time.Since(start).Round(time.Millisecond))
	}()
	select {
	case <-full:
	case <-ctx.Done():
	}
	r.client("proxy", r.via(netlab.Server4, "wss"))
	r.ping("under the flood")
	if ctx.Err() != nil {
		t.Error("the client got in only after the flood")
	}
}
