//go:build !wasip1

package guest_test

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/wgmux/wgmux/wasm/guest"
)

// A prefix is a disguise that puts some text before each packet.
type prefix string

func (p prefix) Encode(f *guest.Flow, b guest.Batch) {
	for _, packet := range b.All() {
		datagram := f.Alloc(len(p) + len(packet))
		copy(datagram[copy(datagram, p):], packet)
		f.Send(datagram)
	}
}

func (p prefix) Decode(_ *guest.Flow, b guest.Batch) {
	for i, datagram := range b.All() {
		if bytes.HasPrefix(datagram, []byte(p)) {
			b.ForwardPart(i, len(p), len(datagram))
		}
	}
}

// A module passes this to guest.Register, from init.
func setup(c *guest.Config) (guest.Transport, error) {
	p := prefix(c.Get("text"))
	if p == "" {
		return guest.Transport{}, errors.New("text= is missing")
	}
	return guest.Transport{Overhead: len(p), Open: func(*guest.Flow) guest.Codec { return p }}, nil
}

func Example() {
	client, relay, _ := guest.Simulate(setup, "text=hello,")
	sent := client.Encode([]byte("packet")).Sent
	fmt.Printf("%s\n", sent)
	fmt.Printf("%s\n", relay.Decode(sent[0], []byte("a probe")).Delivered)

	_, _, err := guest.Simulate(setup, "text=hello&txet=oops")
	fmt.Println(err)
	// Output:
	// [hello,packet]
	// [packet]
	// unknown or repeated setting "txet"
}

// A mask is a disguise that changes the first byte of each packet.
type mask byte

func (m mask) Encode(_ *guest.Flow, b guest.Batch) {
	for _, header := range b.All() {
		for i := range header { // a datagram may be shorter than the window
			header[i] ^= byte(m)
		}
	}
	b.Forward(0, b.Len())
}

func (m mask) Decode(f *guest.Flow, b guest.Batch) { m.Encode(f, b) }

func ExampleBatch_Forward() {
	client, _, _ := guest.Simulate(func(*guest.Config) (guest.Transport, error) {
		return guest.Transport{Window: 1, Open: func(*guest.Flow) guest.Codec { return mask(0x20) }}, nil
	}, "")
	fmt.Printf("%s\n", client.Encode([]byte("one"), []byte("two")).Sent)
	// Output: [One Two]
}
