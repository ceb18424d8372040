package meter

// How fuel is charged. A run is the code between two places where control can
// arrive. A long run pays for itself when it starts. A short one is paid for,
// whether it runs or not, by an earlier charge in the same loop that every way
// to it passes. So nothing runs unpaid. The balance is tested on entry to a
// function or loop, and before a bulk operation. Between tests, code only moves
// forward through the functions that are on the stack, whose total size the
// stack limit bounds.
const (
	longRun    = 12 // in fuel
	priceEntry = 4  // for the test itself, and so that an empty loop is not free
	minFrame   = 64

	maxUnchecked = 10_000 // in fuel, between checkpoints
)

// A function is a body that is being rewritten.
type function struct {
	module *module
	locals int // its own, with parameters; two more are added

	code    []byte   // so far, without the charges
	charges []charge // in order of position
	run     charge   // so far
	payer   int      // the charge that pays for it, if it stays short
	open    []int    // the payer at the start of each open block, which a branch to its end has passed

	fence     int // no charge before this one pays for later code
	unchecked int // fuel since the fence

	size, calls, edges int
}

// A charge is fuel to take at a position in the code.
type charge struct {
	position int
	price    int
	test     bool
}

func (m *module) readCode(r *reader) []byte {
	n := r.count("bodies", maxFunctions)
	if n != len(m.functions) {
		r.failf("it has %d bodies for %d functions", n, len(m.functions))
	}
	out := appendUnsigned(make([]byte, 0, 2*len(r.rest)), uint32(n)) // the usual growth
	for i := 0; i < n && r.err == nil; i++ {
		body := &reader{rest: r.bytes(r.u32())}
		f := function{module: m, locals: m.params[m.functions[i]]}
		out = appendSized(out, f.rewrite(body))
		if err := body.finish(); err != nil {
			r.failf("function %d: %w", i, err)
		} else if err := m.addEffort(&f); err != nil {
			r.failf("function %d: %w", i, err)
		}
	}
	return out
}

func (f *function) rewrite(r *reader) []byte {
	out := f.copyLocals(r)
	f.openScope()
	for len(f.open) > 0 && r.err == nil {
		op := r.byte()
		price := f.copyInstruction(r, op)
		f.run.price += price
		f.unchecked += price
		f.size++
		f.trackBlocks(op)
	}
	return f.appendCode(out)
}

func (f *function) copyLocals(r *reader) []byte {
	groups := r.count("groups of locals", maxLocals)
	out := appendUnsigned(nil, uint32(groups+2))
	for range groups {
		n := r.count("more locals", maxLocals-f.locals)
		out = appendUnsigned(out, uint32(n))
		out = append(out, r.valueType())
		f.locals += n
	}
	return append(out, 1, typeI64, 1, typeI32)
}

// The added locals: the stack that is left to callees, and a bulk operation's length.
func (f *function) stackLocal() uint32  { return uint32(f.locals) }
func (f *function) lengthLocal() uint32 { return uint32(f.locals + 1) }

// trackBlocks follows blocks and runs past the instruction that was just copied.
func (f *function) trackBlocks(op byte) {
	switch op {
	case opBlock:
		f.open = append(f.open, f.payer)
		f.edges++
	case opLoop:
		f.endRun()
		f.openScope()
		f.edges += 3
	case opIf:
		f.endRun()
		f.open = append(f.open, f.payer)
		f.edges += 3
	case opElse:
		f.endRun()
		f.payer = f.open[len(f.open)-1]
	case opEnd:
		f.endRun()
		f.payer = f.open[len(f.open)-1]
		f.open = f.open[:len(f.open)-1]
	case opCall, opCallIndirect:
		// The caller gives the stack back, since a callee has many ways out.
		f.emit(opLocalGet)
		f.emitIndex(f.stackLocal())
		f.emit(opGlobalSet, f.module.stack())
		f.calls++
		f.checkpoint()
	}
	if f.unchecked > maxUnchecked {
		f.checkpoint()
	}
}

// openScope opens a function or a loop.
func (f *function) openScope() {
	f.open = append(f.open, f.payer)
	f.payer = len(f.charges)
	f.charges = append(f.charges, charge{position: len(f.code), price: priceEntry, test: true})
}

// checkpoint keeps what follows from being paid for long before it runs.
func (f *function) checkpoint() {
	if len(f.open) > 0 {
		f.endRun()
		f.fence = len(f.charges)
		f.unchecked = 0
	}
}

func (f *function) endRun() {
	if payer := &f.charges[f.payer]; f.payer < f.fence && f.run.price > 0 {
		f.run.test = true
		f.payer = len(f.charges)
		f.charges = append(f.charges, f.run)
		f.edges += 3
	} else if f.run.price < longRun || f.run.position == payer.position {
		payer.price += f.run.price
	} else {
		f.payer = len(f.charges)
		f.charges = append(f.charges, f.run)
	}
	f.run = charge{position: len(f.code)}
}

// chargeLength takes fuel for the length that is on top of the operand stack.
func (f *function) chargeLength() {
	f.emit(opLocalTee)
	f.emitIndex(f.lengthLocal())
	f.emit(opGlobalGet, f.module.fuel(), opLocalGet)
	f.emitIndex(f.lengthLocal())
	f.emit(opI64ExtendU, opI64Const, bulkShift, opI64ShrU, opI64Sub, opGlobalSet, f.module.fuel())
	f.emit(opGlobalGet, f.module.fuel())
	f.code = f.appendTest(f.code)
	f.edges += 8 // with the loop that the runtime makes of a fill
}

// appendTest calls the host if the value on the operand stack is negative.
func (f *function) appendTest(out []byte) []byte {
	out = append(out, opI64Const, 0, opI64LtS, opIf, typeEmpty, opCall)
	out = appendUnsigned(out, f.module.exhausted())
	return append(out, opEnd)
}

// appendCode appends the code with its charges.
func (f *function) appendCode(out []byte) []byte {
	fuel := f.module.fuel()
	stack := f.module.stack()
	// Any instruction may leave a value that needs a slot in the native frame.
	frame := uint32(minFrame + f.locals + f.size)
	out = append(out, opGlobalGet, stack, opI64Const)
	out = appendSigned(out, frame)
	out = append(out, opI64Sub, opLocalTee)
	out = appendUnsigned(out, f.stackLocal())
	out = append(out, opGlobalSet, stack)

	done := 0
	for i, c := range f.charges {
		out = append(out, f.code[done:c.position]...)
		done = c.position
		out = append(out, opGlobalGet, fuel, opI64Const)
		out = appendSigned(out, uint32(c.price))
		out = append(out, opI64Sub, opGlobalSet, fuel)
		if !c.test {
			continue
		}
		out = append(out, opGlobalGet, fuel)
		if i == 0 {
			out = append(out, opGlobalGet, stack, opI64Or)
		}
		out = f.appendTest(out)
	}
	return append(out, f.code[done:]...)
}

func (f *function) emit(code ...byte)  { f.code = append(f.code, code...) }
func (f *function) emitIndex(i uint32) { f.code = appendUnsigned(f.code, i) }
