package wasm_test

import (
	"maps"
	"slices"

	a "github.com/wgmux/wgmux/internal/testkit/asm"
	"github.com/wgmux/wgmux/internal/wasm/abi"
	"github.com/wgmux/wgmux/internal/wasm/sandbox"
)

// An assembled module has its buffer at address 0, and these imports.
var (
	hostImports = []a.Func{
		{From: "wgmux", Name: "fail", Type: "ii:"},
		{From: "wgmux", Name: "set_timer", Type: "i:"},
		{From: "wgmux", Name: "aead_seal", Type: "iiiiiiii:"},
		{From: "wgmux", Name: "hkdf", Type: "iiiiiiiii:"},
		{From: sandbox.WASI, Name: "fd_write", Type: "iiii:i"},
		{From: sandbox.WASI, Name: "random_get", Type: "ii:i"},
	}
	callFail     = a.Call(0)
	callSetTimer = a.Call(1)
	callSeal     = a.Call(2)
	callHKDF     = a.Call(3)
	callWrite    = a.Seq(a.Call(4), a.Drop)
	callRandom   = a.Seq(a.Call(5), a.Drop)
	// callRecursion calls a function that only calls itself.
	callRecursion = a.Call(len(hostImports))
)

const (
	assembledPages = 4
	free           = abi.BufferSize // an address that the host leaves alone
)

// bodies are a module's exports, by name. Each has two spare locals, 2 and 3.
type bodies map[string]a.Code

// assemble returns a module that passes packets on, except as changed.
func assemble(changed bodies, moreImports ...a.Func) []byte {
	all := bodies{
		"wgmux_abi": a.Const(abi.Version), "wgmux_buffer": a.Const(0), "wgmux_configure": a.Const(0),
		"wgmux_encode": passOn(abi.Send), "wgmux_decode": passOn(abi.Deliver),
	}
	maps.Copy(all, changed)
	types := map[string]string{
		"_initialize": ":", "wgmux_abi": ":i", "wgmux_buffer": ":i", "wgmux_configure": "ii:i", "wgmux_open": "i:i",
		"wgmux_encode": "ii:i", "wgmux_decode": "ii:i", "wgmux_timer": "i:i", "wgmux_close": "i:", "wgmux_window": ":i",
	}
	m := a.Module{Pages: assembledPages, Imports: slices.Concat(hostImports, moreImports)}
	m.Funcs = []a.Func{{Type: ":", Body: a.Call(len(m.Imports))}}
	for name, body := range all {
		if body != nil {
			m.Funcs = append(m.Funcs, a.Func{Name: name, Type: types[name], Locals: 4, Body: body})
		}
	}
	return m.Bytes()
}

// passOn returns each input as an output.
func passOn(kind int32) a.Code {
	field := func(offset int32, value ...a.Code) a.Code {
		return a.Seq(a.Get(2), a.Const(abi.OutputSize), a.Mul, a.Const(abi.OutputsOffset+offset), a.Add, a.Seq(value...), a.Store)
	}
	input := a.Seq(a.Get(2), a.Const(abi.InputSize), a.Mul)
	return a.Seq(a.Const(0), a.Set(2), a.Loop(
		field(0, input, a.Load), field(4, input, a.Const(4), a.Add, a.Load), field(8, a.Const(kind)),
		a.Get(2), a.Const(1), a.Add, a.Set(2), a.Get(2), a.Get(1), a.Less, a.BrIf(0),
	), a.Get(1))
}

func store(address, value int32) a.Code { return a.Seq(a.Const(address, value), a.Store) }

// outputs returns the same output n times.
func outputs(n, address, length, kind int32) (code a.Code) {
	for i := range n {
		entry := abi.OutputsOffset + i*abi.OutputSize
		code = a.Seq(code, store(entry, address), store(entry+4, length), store(entry+8, kind))
	}
	return a.Seq(code, a.Const(n))
}
