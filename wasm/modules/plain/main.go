// Plain is a module that disguises nothing. It is the smallest one, and
// measures what the sandbox itself costs.
package main

import "github.com/wgmux/wgmux/wasm/guest"

func init() { guest.Register(setup) }
func main() {}

func setup(*guest.Config) (guest.Transport, error) {
	return guest.Transport{Open: func(*guest.Flow) guest.Codec { return &plain{} }}, nil
}

type plain struct{}

func (*plain) Encode(f *guest.Flow, packet []byte)   { f.Forward(0, len(packet)) }
func (*plain) Decode(f *guest.Flow, datagram []byte) { f.Forward(0, len(datagram)) }
