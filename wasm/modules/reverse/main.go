// Reverse is a module that sends each packet backwards. That gets past a
// filter which looks for WireGuard's first bytes, and no other.
package main

import (
	"encoding/binary"
	"slices"

	"github.com/wgmux/wgmux/wasm/guest"
)

func init() { guest.Register(setup) }
func main() {}

func setup(*guest.Config) (guest.Transport, error) {
	return guest.Transport{Open: func(*guest.Flow) guest.Codec { return reverse{} }}, nil
}

type reverse struct{}

func (reverse) Encode(f *guest.Flow, b guest.Batch) {
	for _, packet := range b.All() {
		f.Send(flip(packet))
	}
}

func (reverse) Decode(f *guest.Flow, b guest.Batch) {
	for _, datagram := range b.All() {
		f.Deliver(flip(datagram))
	}
}

// flip reverses p in place. Go's loops are slow in WebAssembly, so each turn
// moves a word from both ends.
func flip(p []byte) []byte {
	middle := p
	for len(middle) >= 16 {
		tail := middle[len(middle)-8:]
		a := binary.LittleEndian.Uint64(middle)
		b := binary.LittleEndian.Uint64(tail)
		binary.BigEndian.PutUint64(middle, b)
		binary.BigEndian.PutUint64(tail, a)
		middle = middle[8 : len(middle)-8]
	}
	slices.Reverse(middle)
	return p
}
