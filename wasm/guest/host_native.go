//go:build !wasip1

package guest

import (
	"bytes"
	"crypto/rand"
	"time"

	"github.com/wgmux/wgmux/internal/wasm/abi"
	"github.com/wgmux/wgmux/internal/wasm/hostcrypto"
)

// Register makes setup the module's. Call it from init, since main never runs.
// In a native build it does nothing.
func Register(Setup) {}

// A host is what a [Flow] acts on: here, a record for [Simulate]. It panics
// where the real one would stop the module.
type host struct {
	end      *End
	result   Result
	decoding bool

	inputs, arrived [][]byte
	unforwarded     int
}

func (h *host) input(i int) []byte { return h.inputs[i] }
func (h *host) size(i int) int     { return len(h.arrived[i]) }

func (h *host) output(kind uint32, b []byte) {
	switch {
	case kind == abi.Send:
		h.result.Sent = append(h.result.Sent, b)
	case h.decoding:
		h.result.Delivered = append(h.result.Delivered, b)
	default:
		panic("guest: Deliver outside Decode")
	}
}

func (h *host) forward(kind uint32, from, to int) {
	first := from
	end := to
	if kind != abi.Forward {
		first = int(kind - abi.ForwardPart)
		end = first + 1
	}
	if first < h.unforwarded {
		panic("guest: forwarded twice, or out of order")
	}
	h.unforwarded = end
	for _, p := range h.arrived[first:end] {
		if kind != abi.Forward {
			p = p[from:to]
		}
		if h.decoding {
			h.output(abi.Deliver, p)
		} else {
			h.output(abi.Send, p)
		}
	}
}

// alloc does not return zeros, so that a test notices code which counts on them.
func (*host) alloc(n int) []byte { return bytes.Repeat([]byte{0xa5}, n) }

func (h *host) setTimer(milliseconds int32) {
	h.end.Timer = time.Duration(milliseconds) * time.Millisecond
}
func (h *host) setHandshaking(on bool) { h.end.Handshaking = on }
func (h *host) fail(reason error)      { h.end.Failure = reason }

func seal(c Cipher, key []byte, nonce *Nonce, additional, box []byte) {
	must(new(hostcrypto.Ciphers).Seal(uint32(c), key, nonce[:], additional, box))
}

func open(c Cipher, key []byte, nonce *Nonce, additional, box []byte) bool {
	authentic, err := new(hostcrypto.Ciphers).Open(uint32(c), key, nonce[:], additional, box)
	must(err)
	return authentic
}

func hkdf(h Hash, out, secret, salt, info []byte) {
	must(new(hostcrypto.HKDF).Derive(uint32(h), out, secret, salt, info))
}

func random(b []byte) { rand.Read(b) }

func must(err error) {
	if err != nil {
		panic("guest: " + err.Error())
	}
}
