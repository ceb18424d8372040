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

func (p prefix) Encode(f *guest.Flow, packet []byte) {
	datagram := f.Alloc(len(p) + len(packet))
	copy(datagram[copy(datagram, p):], packet)
	f.Send(datagram)
}

func (p prefix) Decode(f *guest.Flow, datagram []byte) {
	if bytes.HasPrefix(datagram, []byte(p)) {
		f.Forward(len(p), len(datagram))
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
