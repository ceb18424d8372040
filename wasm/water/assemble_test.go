package water

import (
	"encoding/binary"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	a "github.com/wgmux/wgmux/internal/testkit/asm"
	"github.com/wgmux/wgmux/internal/testkit/testenv"
	"github.com/wgmux/wgmux/internal/wasm/sandbox"
)

// An assembled module imports all that the host has, and sched_yield.
var available = append(slices.Clone(imports), sandbox.Func{Module: sandbox.WASI, Name: "sched_yield", Type: ":i"})

// host calls an import, and leaves its result.
func host(name string, args ...int32) a.Code {
	return a.Seq(a.Const(args...), a.Call(slices.IndexFunc(available, func(f sandbox.Func) bool { return f.Name == name })))
}

// store puts 32-bit words in memory.
func store(address int32, words ...int32) (code a.Code) {
	for i, w := range words {
		code = a.Seq(code, a.Const(address+4*int32(i), w), a.Store)
	}
	return code
}

func storeText(address int32, text string) (code a.Code) {
	for word := range slices.Chunk([]byte(text + "\x00\x00\x00")[:(len(text)+3)&^3], 4) {
		code = a.Seq(code, store(address, int32(binary.LittleEndian.Uint32(word))))
		address += 4
	}
	return code
}

// read and write use the buffer at 1024, and leave their count at 8.
func read(fd, size int32) a.Code {
	return a.Seq(store(0, 1024, size), host("fd_read", fd, 0, 1, 8), a.Drop)
}

func write(fd, size int32) a.Code {
	return a.Seq(store(0, 1024, size), host("fd_write", fd, 0, 1, 8), a.Drop)
}

func sleep(nanoseconds int32) a.Code {
	return a.Seq(store(128, 0, 0, tagClock, 0, 1, 0, nanoseconds, 0, 0, 0, 0, 0), host("poll_oneoff", 128, 256, 1, 8), a.Drop)
}

// bodies replace those of a module that connects and then waits to be told to
// stop. A nil body removes the export.
type bodies map[string]a.Code

func assemble(changes bodies) []byte {
	all := bodies{
		exportInit: a.Const(0), exportControl: a.Const(0), exportStart: a.Seq(read(fdControl, 1), a.Const(0)),
		exportDial: host("water_dial_fixed"), exportAccept: host("water_accept"),
	}
	maps.Copy(all, changes)
	m := a.Module{Pages: 1}
	for _, f := range available {
		m.Imports = append(m.Imports, a.Func{From: f.Module, Name: f.Name, Type: f.Type})
	}
	m.Funcs = []a.Func{{Type: ":", Body: recurse}}
	for name, body := range all {
		typ := "i:i"
		if name == exportInit || name == exportStart {
			typ = ":i"
		}
		if body != nil {
			m.Funcs = append(m.Funcs, a.Func{Name: name, Type: typ, Body: body})
		}
	}
	return m.Bytes()
}

// recurse calls the first function, which is this.
var recurse = a.Call(len(available))

func save(t testing.TB, code []byte) string {
	path := filepath.Join(t.TempDir(), "m.wasm")
	check(t, os.WriteFile(path, code, 0o600))
	return path
}

func loadAssembled(t testing.TB, changes bodies) (*Module, *testenv.Log) {
	t.Helper()
	return load(t, save(t, assemble(changes)))
}
