// Knock is a test module that uses what the shipped ones do not: a handshake
// that holds packets back and is retried, and packets split in two.
package main

import (
	"bytes"
	"time"

	"github.com/wgmux/wgmux/wasm/guest"
)

func init() {
	guest.Register(func(c *guest.Config) (guest.Transport, error) {
		return guest.Transport{Overhead: 1, Open: func(f *guest.Flow) guest.Codec {
			k := &knock{relay: c.Relay}
			k.Wake(f)
			return k
		}}, nil
	})
}

func main() {}

type knock struct {
	relay, open bool
	knocks      int
	waiting     [][]byte
	half        []byte
}

func (k *knock) Wake(f *guest.Flow) {
	if !k.relay && !k.open {
		f.Send([]byte("knock"))
		f.SetTimer(time.Millisecond)
	}
}

func (k *knock) Encode(f *guest.Flow, b guest.Batch) {
	for _, p := range b.All() {
		if !k.open {
			k.waiting = append(k.waiting, bytes.Clone(p))
			continue
		}
		split(f, p)
	}
}

// split uses the heap, so that the guest's collector runs while outputs wait.
func split(f *guest.Flow, p []byte) {
	f.Send(append([]byte{1}, p[:len(p)/2]...))
	f.Send(append([]byte{2}, p[len(p)/2:]...))
}

func (k *knock) Decode(f *guest.Flow, b guest.Batch) {
	for _, d := range b.All() {
		switch {
		case k.relay && string(d) == "knock":
			// Only a relay that has kept the flow gets to a second knock.
			f.SetHandshaking(true)
			k.knocks++
			if k.knocks >= 2 {
				k.open = true
				f.Send([]byte("enter"))
			}
		case !k.open && string(d) == "enter":
			k.open = true
			for _, p := range k.waiting {
				split(f, p)
			}
		case k.open && len(d) > 0 && d[0] == 1:
			k.half = bytes.Clone(d[1:])
		case k.open && len(d) > 0 && d[0] == 2:
			f.Deliver(append(k.half, d[1:]...))
			k.half = nil
		}
	}
}
