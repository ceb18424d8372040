// Package asm assembles small WebAssembly modules for tests, above all those
// that no compiler would produce.
package asm

import (
	"encoding/binary"
	"slices"
	"strings"
)

// Code is a sequence of instructions.
type Code = []byte

// Instructions with no operand, or with the usual one.
var (
	Unreachable = Code{0x00}
	Return      = Code{0x0f}
	Drop        = Code{0x1a}
	Load        = Code{0x28, 2, 0}
	Store       = Code{0x36, 2, 0}
	MemoryGrow  = Code{0x40, 0}
	MemoryFill  = Code{0xfc, 11, 0}
	MemoryCopy  = Code{0xfc, 10, 0, 0}
	Equal       = Code{0x46}
	Less        = Code{0x49} // unsigned
	Add         = Code{0x6a}
	Mul         = Code{0x6c}
	And         = Code{0x71}
)

// Seq joins instructions.
func Seq(code ...Code) Code { return slices.Concat(code...) }

// Op is an instruction with unsigned operands.
func Op(op byte, operands ...int) Code {
	code := Code{op}
	for _, n := range operands {
		code = binary.AppendUvarint(code, uint64(n))
	}
	return code
}

// Const pushes an i32 for each value.
func Const(values ...int32) (code Code) {
	for _, n := range values {
		for code = append(code, 0x41); n < -64 || n >= 64; n >>= 7 {
			code = append(code, byte(n)|0x80)
		}
		code = append(code, byte(n)&0x7f)
	}
	return code
}

// Block is a block with no result.
func Block(body ...Code) Code { return Seq(Code{0x02, 0x40}, Seq(body...), Code{0x0b}) }

// Loop is a loop with no result.
func Loop(body ...Code) Code { return Seq(Code{0x03, 0x40}, Seq(body...), Code{0x0b}) }

// If is an if with no result.
func If(body ...Code) Code { return Seq(Code{0x04, 0x40}, Seq(body...), Code{0x0b}) }

// Forever repeats body without end.
func Forever(body ...Code) Code { return Loop(Seq(body...), Op(0x0c, 0)) }

// BrIf is br_if.
func BrIf(label int) Code { return Op(0x0d, label) }

// Call calls a function. Imports come first in the numbering.
func Call(function int) Code { return Op(0x10, function) }

// Get is local.get.
func Get(local int) Code { return Op(0x20, local) }

// Set is local.set.
func Set(local int) Code { return Op(0x21, local) }

// A Func is a function. Its Type is as in package sandbox, such as "ii:i".
type Func struct {
	Name, Type string
	From       string // for an import
	Locals     int    // each an i32
	Body       Code
}

// A Module exports its memory, and each function that has a name.
type Module struct {
	Imports, Funcs []Func
	Pages          int
	Globals        int // each a mutable i32
}

// Section is a section that holds a vector.
func Section(id byte, items ...[]byte) []byte {
	return Seq(Code{id}, sized(Seq(number(len(items)), Seq(items...))))
}

// Header begins every module.
const Header = "\x00asm\x01\x00\x00\x00"

// Bytes assembles m.
func (m Module) Bytes() []byte {
	var signatures []string
	var types, imports, functions, bodies [][]byte
	typeOf := func(f Func) []byte {
		if !slices.Contains(signatures, f.Type) {
			params, results, _ := strings.Cut(strings.NewReplacer("i", "\x7f", "I", "\x7e").Replace(f.Type), ":")
			signatures = append(signatures, f.Type)
			types = append(types, Seq(Code{0x60}, sized(params), sized(results)))
		}
		return number(slices.Index(signatures, f.Type))
	}
	for _, f := range m.Imports {
		imports = append(imports, Seq(sized(f.From), sized(f.Name), Code{0}, typeOf(f)))
	}
	exports := [][]byte{Seq(sized("memory"), Op(2, 0))}
	for i, f := range m.Funcs {
		functions = append(functions, typeOf(f))
		bodies = append(bodies, sized(Seq(Op(1, f.Locals), Code{0x7f}, f.Body, Code{0x0b})))
		if f.Name != "" {
			exports = append(exports, Seq(sized(f.Name), Op(0, len(m.Imports)+i)))
		}
	}
	globals := slices.Repeat([][]byte{{0x7f, 1, 0x41, 0, 0x0b}}, m.Globals)
	return Seq([]byte(Header), Section(1, types...), Section(2, imports...), Section(3, functions...),
		Section(5, Op(0, m.Pages)), Section(6, globals...), Section(7, exports...), Section(10, bodies...))
}

func number(n int) []byte { return binary.AppendUvarint(nil, uint64(n)) }

func sized[T string | []byte](b T) []byte { return append(number(len(b)), b...) }
