package meter

import "strconv"

// The runtime allocates by the counts that a module states, before it reads
// what they count. So every section is read in full here, changed or not.

const (
	typeI32     = 0x7f
	typeI64     = 0x7e
	typeF64     = 0x7c
	typeFuncref = 0x70
	typeFunc    = 0x60
	typeEmpty   = 0x40

	kindFunction = 0
	kindGlobal   = 3
	mutable      = 1
)

func (m *module) readTypes(r *reader) []byte {
	for range r.count("types", maxTypes) {
		r.expect(typeFunc, "a type that is not a function's")
		params := r.count("parameters in a type", maxParams)
		for range params {
			r.valueType()
		}
		for range r.count("results in a type", maxResults) {
			r.valueType()
		}
		m.params = append(m.params, params)
	}
	return nil
}

func (m *module) readImports(r *reader) []byte {
	for range r.count("imports", maxImports) {
		name := strconv.QuoteToASCII(string(r.name()) + "." + string(r.name()))
		if r.byte() != kindFunction {
			r.failf("%s is not a function", name)
		}
		m.imports = append(m.imports, name[1:len(name)-1])
		r.index("type", len(m.params))
	}
	return nil
}

func (m *module) readFunctions(r *reader) []byte {
	for range r.count("functions", maxFunctions) {
		m.functions = append(m.functions, r.index("type", len(m.params)))
	}
	return nil
}

func (*module) readTables(r *reader) []byte {
	for range r.count("tables", 1) {
		r.expect(typeFuncref, "a table that is not of functions")
		readLimits(r, "table entries", maxTable)
	}
	return nil
}

func (*module) readMemories(r *reader) []byte {
	for range r.count("memories", 1) {
		readLimits(r, "pages", 1<<16) // the runtime has a lower limit
	}
	return nil
}

func readLimits(r *reader, things string, limit int) {
	flags := r.byte()
	if flags > 1 {
		r.failf("shared and 64-bit limits are not supported")
	}
	if r.count(things, limit); flags == 1 {
		r.u32()
	}
}

func (m *module) readGlobals(r *reader) []byte {
	m.globals = r.count("globals", maxGlobals)
	out := append(appendUnsigned(nil, uint32(m.globals+2)), r.rest...)
	for range m.globals {
		r.valueType()
		r.byte() // whether it is mutable
		readConstant(r)
	}
	for range 2 {
		out = append(out, typeI64, mutable, opI64Const, 0, opEnd)
	}
	return out
}

func (m *module) fuel() byte  { return byte(m.globals) } // one byte, given maxGlobals
func (m *module) stack() byte { return byte(m.globals + 1) }

func (m *module) readExports(r *reader) []byte {
	n := r.count("exports", maxExports)
	out := append(appendUnsigned(nil, uint32(n+2)), r.rest...)
	for range n {
		if name := string(r.name()); name == Fuel || name == Stack {
			r.failf("the name %s is reserved", name)
		}
		if r.byte() == kindGlobal {
			r.index("global", m.globals)
		} else {
			r.u32()
		}
	}
	out = append(appendSized(out, []byte(Fuel)), kindGlobal, m.fuel())
	return append(appendSized(out, []byte(Stack)), kindGlobal, m.stack())
}

// readStart refuses code that would run before the host can give it fuel.
func (*module) readStart(r *reader) []byte {
	r.failf("a start function is not supported; export it instead")
	return nil
}

func (*module) readElements(r *reader) []byte {
	left := maxTable
	for range r.count("segments", maxTable) {
		r.expect(0, "a segment that does not fill the table with functions")
		readConstant(r)
		n := r.count("more elements", left)
		for range n {
			r.u32()
		}
		left -= n
	}
	return nil
}

func (*module) readDataCount(r *reader) []byte {
	r.count("segments", maxSegments)
	return nil
}

func (*module) readData(r *reader) []byte {
	const active, passive = 0, 1
	for range r.count("segments", maxSegments) {
		if mode := r.byte(); mode == active {
			readConstant(r)
		} else if mode != passive {
			r.failf("segment mode %d is not supported", mode)
		}
		r.bytes(r.u32())
	}
	return nil
}

func readConstant(r *reader) {
	if op := r.byte(); op >= opI32Const && op <= opF64Const {
		readLiteral(r, op)
	} else {
		r.failf("an initial value must be a constant")
	}
	r.expect(opEnd, "a computed initial value")
}

// readLiteral returns the operand of one of the four const instructions.
func readLiteral(r *reader, op byte) []byte {
	switch op {
	case opI32Const:
		return r.number(5)
	case opI64Const:
		return r.number(10)
	case opF32Const:
		return r.bytes(4)
	default:
		return r.bytes(8)
	}
}
