// Plain is a module that disguises nothing. It measures what the sandbox costs
// a disguise that works on headers: the host copies each one in and back out.
package main

import "github.com/wgmux/wgmux/wasm/guest"

func init() { guest.Register(setup) }
func main() {}

func setup(*guest.Config) (guest.Transport, error) {
	return guest.Transport{Window: 16, Open: func(*guest.Flow) guest.Codec { return plain{} }}, nil
}

type plain struct{}

func (plain) Encode(_ *guest.Flow, b guest.Batch) { b.Forward(0, b.Len()) }
func (plain) Decode(_ *guest.Flow, b guest.Batch) { b.Forward(0, b.Len()) }
