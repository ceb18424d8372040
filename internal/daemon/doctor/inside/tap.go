package inside

import (
	"context"
	"slices"
)

// A Tap is a way past the network stack of a WireGuard that runs in this process.
type Tap interface {
	// Tap hands see the arriving packets, until stop is called.
	Tap(see func(packet []byte)) (stop func())
	// Inject sends a whole IP packet.
	Inject(packet []byte)
}

// ThroughTap tests a tunnel that is up, and has no interface.
func (t Tunnel) ThroughTap(ctx context.Context, tap Tap) []Check {
	if checks := t.checkConfig(); checks != nil {
		return checks
	}
	arrived := make(chan []byte, pipeDepth)
	defer tap.Tap(func(packet []byte) { offer(arrived, packet) })()
	return t.throughPackets(ctx, tap.Inject, arrived)
}

func (t Tunnel) throughPackets(ctx context.Context, send func([]byte), arrived <-chan []byte) []Check {
	n := &packetNetwork{own: t.own().Addr(), send: send, arrived: arrived, allows: t.allows}
	t.DNS = slices.DeleteFunc(slices.Clone(t.DNS), n.cannotReach)
	return t.examine(ctx, n)
}
