package guest

import (
	"unsafe"

	"github.com/wgmux/wgmux/internal/wasm/abi"
)

// A host is what a [Flow] acts on: here, the real one.
type host struct{}

func (host) input(i int) []byte {
	in := buffer.inputs[i]
	if transport.Window > 0 {
		in.length = min(in.length, uint32(transport.Window))
	}
	start := in.address - address(&buffer.data[0])
	return buffer.data[start : start+in.length : start+in.length]
}

func (host) size(i int) int { return int(buffer.inputs[i].length) }

func (host) output(kind uint32, b []byte) {
	if n := outputs; n < abi.MaxOutputs {
		held[n] = unsafe.SliceData(b)
		o := &buffer.outputs[n]
		o.address = address(unsafe.SliceData(b))
		o.length = uint32(len(b))
		o.kind = kind
		outputs = n + 1
	}
}

func (host) forward(kind uint32, from, to int) {
	if n := outputs; n < abi.MaxOutputs {
		o := &buffer.outputs[n]
		o.address = uint32(from)
		o.length = uint32(to - from)
		o.kind = kind
		outputs = n + 1
	}
}

func (host) alloc(n int) []byte {
	start := scratchUsed
	if n > len(scratch)-start {
		return make([]byte, n)
	}
	scratchUsed += n
	return scratch[start : start+n : start+n]
}

func (host) setTimer(milliseconds int32) { importSetTimer(milliseconds) }
func (host) setHandshaking(on bool)      { importSetHandshaking(on) }
func (host) fail(reason error)           { importFail(reason.Error()) }

func seal(c Cipher, key []byte, nonce *Nonce, additional, box []byte) {
	importSeal(c, first(key), size(key), &nonce[0], first(additional), size(additional), first(box), size(box))
}

func open(c Cipher, key []byte, nonce *Nonce, additional, box []byte) bool {
	return importOpen(c, first(key), size(key), &nonce[0], first(additional), size(additional), first(box), size(box))
}

func hkdf(h Hash, out, secret, salt, info []byte) {
	importHKDF(h, first(out), size(out), first(secret), size(secret), first(salt), size(salt), first(info), size(info))
}

func random(b []byte) { importRandom(first(b), size(b)) }

func first(b []byte) *byte { return unsafe.SliceData(b) }
func size(b []byte) uint32 { return uint32(len(b)) }

//go:wasmimport wgmux fail
func importFail(reason string)

//go:wasmimport wgmux set_timer
func importSetTimer(milliseconds int32)

//go:wasmimport wgmux set_handshaking
func importSetHandshaking(on bool)

//go:wasmimport wgmux aead_seal
//go:noescape
func importSeal(c Cipher, key *byte, keySize uint32, nonce, additional *byte, additionalSize uint32, box *byte, boxSize uint32)

//go:wasmimport wgmux aead_open
//go:noescape
func importOpen(c Cipher, key *byte, keySize uint32, nonce, additional *byte, additionalSize uint32, box *byte, boxSize uint32) bool

//go:wasmimport wgmux hkdf
//go:noescape
func importHKDF(h Hash, out *byte, outSize uint32, secret *byte, secretSize uint32, salt *byte, saltSize uint32, info *byte, infoSize uint32)

//go:wasmimport wasi_snapshot_preview1 random_get
//go:noescape
func importRandom(b *byte, size uint32) (errno uint32)
