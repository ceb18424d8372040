// Package chain carries one path over many flows, for a network that cuts each
// flow after a few packets or bytes. Each flow is a leg. It serves one direction,
// and is left before it has carried enough to be cut.
//
// The [Client] opens legs ahead of need, and the [Server] is the relay's end. What
// runs above them sees one flow. The messages are specified in docs/protocols.md.
package chain

import (
	"math"
	"time"

	"github.com/wgmux/wgmux/internal/session/control"
)

const (
	// life is how long a leg may be sent on. It is below the 30 s of short NAT mappings.
	life = 20 * time.Second

	// packetCost is what a packet is charged beyond its length, for headers and padding.
	packetCost = 112
	// The messages that open a leg are padded to a size in this range.
	minOpening, maxOpening = 96, 224
)

// Unlimited stands for a measure that is not capped.
const Unlimited = math.MaxUint32

// A Cap is what a new flow has been found to carry: so many packets, counting
// both ways, and so many bytes each way.
type Cap struct{ Packets, Bytes uint32 }

// allowance returns what is left of c after the messages that open a leg.
func (c Cap) allowance(down, stream bool) control.Allowance {
	opening := uint32(2)
	if down {
		opening = 3
	}
	packets := c.Packets - min(opening, c.Packets)
	if stream {
		packets /= 2 // each may draw an acknowledgement, which the filter counts
	}
	return control.Allowance{Packets: max(packets, 1), Bytes: c.Bytes - min(maxOpening+packetCost, c.Bytes)}
}

// charge takes a packet from an allowance.
func charge(a *control.Allowance, packet []byte) {
	a.Packets -= min(1, a.Packets)
	a.Bytes -= min(uint32(len(packet)+packetCost), a.Bytes)
}

func covers(a control.Allowance, size int) bool {
	return a.Packets > 0 && a.Bytes >= uint32(size+packetCost)
}
