// Package meter rewrites a WebAssembly module so that it can be stopped.
//
// Nothing outside can stop compiled code: Go cannot preempt it, so a guest
// that spins hangs the process at the next collection. [Rewrite] adds two
// globals, fuel and stack, which the guest's code counts down, and an import
// that it calls when either is negative. There the host gives more fuel, or
// stops the guest. The host sets both globals before each call.
//
// The rewriter is part of the sandbox. It refuses what it does not know, any
// reference to what it adds, and whatever would make the compiler or a new
// instance use time or memory out of proportion. It leaves type checking to
// the runtime.
package meter

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"time"
)

// The names under which the added globals, both i64, are exported.
const (
	// Fuel falls by about one for each instruction that runs.
	Fuel = "wgmux.fuel"
	// Stack falls for the length of each call, by the size of the function.
	Stack = "wgmux.stack"
)

// The added import, which has no parameters and no results.
const (
	ImportModule = "wgmux.meter"
	ImportName   = "exhausted"
)

// Limits on a module's shape.
const (
	maxTypes     = 1024
	maxParams    = 32
	maxResults   = 4
	maxImports   = 128
	maxFunctions = 1 << 15
	maxTable     = 1 << 16
	maxGlobals   = 64
	maxExports   = 256
	maxName      = 256
	maxSegments  = 1 << 17
	maxLocals    = 1024
)

const header = "\x00asm\x01\x00\x00\x00"

// A module is what the later sections need to know of the earlier ones.
type module struct {
	imports   []string
	params    []int         // for each type
	functions []uint32      // the type of each function that has a body
	globals   int           // the module's own; fuel and stack come next
	effort    time.Duration // to compile the bodies so far
}

// A section is read by a function that returns its new content, or nil to
// leave it as it is.
type section struct {
	id   byte
	name string
	read func(*module, *reader) []byte
	// always is set for the sections that get additions even if they are absent.
	always bool
}

// sections are in the order that a module must have them.
var sections = []section{
	{1, "type", (*module).readTypes, true},
	{2, "import", (*module).readImports, true},
	{3, "function", (*module).readFunctions, false},
	{4, "table", (*module).readTables, false},
	{5, "memory", (*module).readMemories, false},
	{6, "global", (*module).readGlobals, true},
	{7, "export", (*module).readExports, true},
	{8, "start", (*module).readStart, false},
	{9, "element", (*module).readElements, false},
	{12, "data count", (*module).readDataCount, false},
	{10, "code", (*module).readCode, false},
	{11, "data", (*module).readData, false},
}

// Rewrite returns code with metering added, and without its custom sections.
func Rewrite(code []byte) ([]byte, error) { return new(module).rewrite(code) }

// Imports makes the checks of [Rewrite], and returns the functions that code
// imports, as "module.name" in printable ASCII.
func Imports(code []byte) ([]string, error) {
	var m module
	if _, err := m.rewrite(code); err != nil {
		return nil, err
	}
	slices.Sort(m.imports)
	return slices.Compact(m.imports), nil
}

// Exports returns the names that code exports, even if [Rewrite] would refuse
// what its other sections hold.
func Exports(code []byte) (names []string, err error) {
	const exportSection = 7
	contents, err := split(code)
	if err != nil || contents[exportSection] == nil {
		return nil, err
	}
	r := &reader{rest: contents[exportSection]}
	for range r.count("exports", maxExports) {
		names = append(names, string(r.name()))
		r.byte() // the kind
		r.u32()  // and the index
	}
	if err := r.finish(); err != nil {
		return nil, fmt.Errorf("export section: %w", err)
	}
	return names, nil
}

func (m *module) rewrite(code []byte) ([]byte, error) {
	contents, err := split(code)
	if err != nil {
		return nil, err
	}
	out := append(make([]byte, 0, 2*len(code)), header...)
	for _, s := range sections {
		content, present := contents[s.id]
		if !present {
			if !s.always {
				continue
			}
			content = []byte{0}
		}
		r := &reader{rest: content}
		if changed := s.read(m, r); changed != nil {
			content = changed
		}
		if err := r.finish(); err != nil {
			return nil, fmt.Errorf("%s section: %w", s.name, err)
		}
		out = append(out, s.id)
		out = appendSized(out, content)
	}
	return out, nil
}

// split returns the content of each section, by its ID.
func split(code []byte) (map[byte][]byte, error) {
	rest, ok := bytes.CutPrefix(code, []byte(header))
	if !ok {
		return nil, errors.New("not a WebAssembly module")
	}
	r := &reader{rest: rest}
	contents := map[byte][]byte{}
	allowed := sections
	for len(r.rest) > 0 {
		id := r.byte()
		content := r.bytes(r.u32())
		if id == 0 {
			continue
		}
		i := slices.IndexFunc(allowed, func(s section) bool { return s.id == id })
		if i < 0 {
			r.failf("section %d is unknown or out of order", id)
		}
		contents[id] = content
		allowed = allowed[i+1:]
	}
	return contents, r.err
}
