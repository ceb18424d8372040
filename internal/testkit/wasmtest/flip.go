package wasmtest

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"

	a "github.com/wgmux/wgmux/internal/testkit/asm"
	"github.com/wgmux/wgmux/internal/wasm/abi"
)

// Flip returns a module that inverts the first four bytes of each packet. It is for
// tests that only need some module, since one in Go takes seconds to compile.
func Flip() []byte {
	const (
		count, index, packet = 1, 2, 3 // the second parameter, and the locals
		window               = 4
	)
	xor := a.Op(0x73)
	store := func(field, value a.Code) a.Code { return a.Seq(field, value, a.Store) }
	flip := a.Seq(
		a.Loop(
			a.Get(index), a.Const(abi.InputSize), a.Mul, a.Load, a.Set(packet),
			store(a.Get(packet), a.Seq(a.Get(packet), a.Load, a.Const(-1), xor)),
			a.Get(index), a.Const(1), a.Add, a.Set(index),
			a.Get(index), a.Get(count), a.Less, a.BrIf(0),
		),
		store(a.Const(abi.OutputsOffset), a.Const(0)),
		store(a.Const(abi.OutputsOffset+4), a.Get(count)),
		store(a.Const(abi.OutputsOffset+8), a.Const(abi.Forward)),
		a.Const(1),
	)
	code := a.Module{Pages: 3, Funcs: []a.Func{
		{Name: "wgmux_abi", Type: ":i", Body: a.Const(abi.Version)},
		{Name: "wgmux_buffer", Type: ":i", Body: a.Const(0)},
		{Name: "wgmux_window", Type: ":i", Body: a.Const(window)},
		{Name: "wgmux_configure", Type: "ii:i", Body: a.Const(0)},
		{Name: "wgmux_encode", Type: "ii:i", Locals: 2, Body: flip},
		{Name: "wgmux_decode", Type: "ii:i", Locals: 2, Body: flip},
	}}.Bytes()
	return Pad(code, 64<<10) // so that fetching it takes many chunks
}

// Pad makes a module about n bytes longer, with a custom section that does not compress.
func Pad(code []byte, n int) []byte {
	padding := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(padding) // it never fails
	return slices.Concat(code, binary.AppendUvarint([]byte{0}, uint64(n+2)), []byte("\x01x"), padding)
}
