package guest

import (
	"math"
	"time"

	"github.com/wgmux/wgmux/internal/wasm/abi"
)

// A Flow is the way to one peer. Use it only during a call that it was passed to.
//
// Bytes given to Send or Deliver are read when the call returns, so do
// not reuse them for the next packet: take memory from [Flow.Alloc]. A call may
// send, deliver and forward 512 times in all; the rest is dropped.
type Flow struct {
	codec Codec
	host  host
}

// Send sends a datagram to the peer.
func (f *Flow) Send(datagram []byte) { f.host.output(abi.Send, datagram) }

// Deliver gives a packet to WireGuard. Only Decode may call it.
func (f *Flow) Deliver(packet []byte) { f.host.output(abi.Deliver, packet) }

// Alloc returns n bytes with arbitrary contents, valid until the call
// returns. Unlike make, it gives the collector no work.
func (f *Flow) Alloc(n int) []byte { return f.host.alloc(n) }

// SetTimer asks for one call of the codec's [Waker.Wake] after at least d, in
// place of any that was asked for before. A negative d cancels it.
func (f *Flow) SetTimer(d time.Duration) {
	milliseconds := int32(-1)
	if d >= 0 {
		milliseconds = int32(min(d.Milliseconds(), math.MaxInt32))
	}
	f.host.setTimer(milliseconds)
}

// SetHandshaking asks a relay to remember the flow, for up to ten seconds,
// although it has not delivered a packet yet.
func (f *Flow) SetHandshaking(on bool) { f.host.setHandshaking(on) }

// Fail ends the flow. A client shows the reason to its user.
func (f *Flow) Fail(reason error) { f.host.fail(reason) }

func (f *Flow) wake() {
	if w, ok := f.codec.(Waker); ok {
		w.Wake(f)
	}
}
