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
	n, out := r.countAndCopy("types", maxTypes, 1)
	for range n {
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
	return append(out, typeFunc, 0, 0)
}

func (m *module) readImports(r *reader) []byte {
	n, out := r.countAndCopy("imports", maxImports, 1)
	for range n {
		from := string(r.name())
		if from == ImportModule {
			r.failf("the name %s is reserved", from)
		}
		name := strconv.QuoteToASCII(from + "." + string(r.name()))
		if r.byte() != kindFunction {
			r.failf("%s is not a function", name)
		}
		m.imports = append(m.imports, name[1:len(name)-1])
		r.index("type", len(m.params))
	}
	out = appendSized(out, []byte(ImportModule))
	out = appendSized(out, []byte(ImportName))
	out = append(out, kindFunction)
	return appendUnsigned(out, uint32(len(m.params)))
}

// function reads a function's index, and returns its new one: the added import
// comes between the module's imports and its own functions.
func (m *module) function(r *reader) uint32 {
	i := r.index("function", len(m.imports)+len(m.functions))
	if i >= m.exhausted() {
		i++
	}
	return i
}

func (m *module) exhausted() uint32 { return uint32(len(m.imports)) }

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
	r.count(things, limit)
	if flags == 1 {
		r.u32()
	}
}

func (m *module) readGlobals(r *reader) []byte {
	n, out := r.countAndCopy("globals", maxGlobals, 2)
	m.globals = n
	for range n {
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
	out := appendUnsigned(nil, uint32(n+2))
	for range n {
		name := r.name()
		kind := r.byte()
		if string(name) == Fuel || string(name) == Stack {
			r.failf("the name %s is reserved", name)
		}
		out = appendSized(out, name)
		out = append(out, kind)
		switch kind {
		case kindFunction:
			out = appendUnsigned(out, m.function(r))
		case kindGlobal:
			out = appendUnsigned(out, r.index("global", m.globals))
		default:
			out = appendUnsigned(out, r.u32())
		}
	}
	out = appendSized(out, []byte(Fuel))
	out = append(out, kindGlobal, m.fuel())
	out = appendSized(out, []byte(Stack))
	return append(out, kindGlobal, m.stack())
}

// readStart refuses code that would run before the host can give it fuel.
func (*module) readStart(r *reader) []byte {
	r.failf("a start function is not supported; export it instead")
	return nil
}

func (m *module) readElements(r *reader) []byte {
	segments := r.count("segments", maxTable)
	left := maxTable
	out := appendUnsigned(nil, uint32(segments))
	for range segments {
		head := r.rest
		r.expect(0, "a segment that does not fill the table with functions")
		readConstant(r)
		n := r.count("more elements", left)
		if r.err != nil {
			break
		}
		out = append(out, head[:len(head)-len(r.rest)]...)
		left -= n
		for range n {
			out = appendUnsigned(out, m.function(r))
		}
	}
	return out
}

func (*module) readDataCount(r *reader) []byte {
	r.count("segments", maxSegments)
	return nil
}

func (*module) readData(r *reader) []byte {
	const (
		active  = 0
		passive = 1
	)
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
