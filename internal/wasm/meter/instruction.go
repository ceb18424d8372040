package meter

// The opcodes that have operands or that metering uses.
const (
	opUnreachable  = 0x00
	opNop          = 0x01
	opBlock        = 0x02
	opLoop         = 0x03
	opIf           = 0x04
	opElse         = 0x05
	opEnd          = 0x0b
	opBr           = 0x0c
	opBrIf         = 0x0d
	opBrTable      = 0x0e
	opReturn       = 0x0f
	opCall         = 0x10
	opCallIndirect = 0x11
	opDrop         = 0x1a
	opSelect       = 0x1b
	opTypedSelect  = 0x1c
	opLocalGet     = 0x20
	opLocalTee     = 0x22
	opGlobalGet    = 0x23
	opGlobalSet    = 0x24
	opFirstLoad    = 0x28
	opLastStore    = 0x3e
	opMemorySize   = 0x3f
	opMemoryGrow   = 0x40
	opI32Const     = 0x41
	opI64Const     = 0x42
	opF32Const     = 0x43
	opF64Const     = 0x44
	opFirstNumeric = 0x45
	opI64LtS       = 0x53
	opI64Sub       = 0x7d
	opI64Or        = 0x84
	opI64ShrU      = 0x88
	opI64ExtendU   = 0xad
	opLastNumeric  = 0xc4
	opMisc         = 0xfc
	opVector       = 0xfd

	// These follow opMisc.
	miscLastTruncation = 7
	miscMemoryInit     = 8
	miscDataDrop       = 9
	miscMemoryCopy     = 10
	miscMemoryFill     = 11
)

// Prices in fuel, for what takes much longer than an addition.
const (
	priceAccess = 4    // of memory, which may miss the cache
	priceCall   = 8    // also for a jump through a table
	priceDivide = 8    // also for a square root
	priceBulk   = 16   // and one for each 1<<bulkShift bytes
	priceGrow   = 4096 // the host clears a page
	bulkShift   = 1
)

const secondMemory = "a second memory"

// copyInstruction copies the instruction that begins with op, and returns its
// price. Indexes are written in their shortest form, so that the runtime
// cannot disagree about where an instruction ends.
func (f *function) copyInstruction(r *reader, op byte) (price int) {
	if op == opMisc {
		return f.copyMisc(r)
	}
	f.emit(op)
	switch {
	case op == opBlock, op == opLoop, op == opIf:
		f.copyBlockType(r)
		if op != opIf {
			return 0
		}
	case op == opEnd, op == opNop:
		return 0
	case op == opBr, op == opBrIf:
		f.emitIndex(r.index("label", len(f.open)))
		f.edges++
	case op == opBrTable:
		n := r.count("labels in a table", len(r.rest))
		f.emitIndex(uint32(n))
		for range n + 1 {
			f.emitIndex(r.index("label", len(f.open)))
		}
		f.edges += n + 1
		return priceCall
	case op == opCall:
		f.emitIndex(f.module.function(r))
		return priceCall
	case op == opCallIndirect:
		f.emitIndex(r.index("type", len(f.module.params)))
		f.emitIndex(r.index("table", 1))
		return 2 * priceCall
	case op == opTypedSelect:
		r.expect(1, "a select of several values")
		f.emit(1, r.valueType())
	case op >= opLocalGet && op <= opLocalTee:
		f.emitIndex(r.index("local", f.locals))
	case op == opGlobalGet, op == opGlobalSet:
		f.emitIndex(r.index("global", f.module.globals))
	case op >= opFirstLoad && op <= opLastStore:
		f.emitIndex(r.index("alignment", 4))
		f.emitIndex(r.u32())
		return priceAccess
	case op == opMemorySize, op == opMemoryGrow:
		r.expect(0, secondMemory)
		f.emit(0)
		if op == opMemoryGrow {
			return priceGrow
		}
	case op >= opI32Const && op <= opF64Const:
		f.emit(readLiteral(r, op)...)
	case op >= opFirstNumeric && op <= opLastNumeric:
		if divides(op) {
			return priceDivide
		}
	case op == opUnreachable, op == opElse, op == opReturn, op == opDrop, op == opSelect:
	case op == opVector:
		r.failf("SIMD instructions are not supported")
	default:
		r.failf("instruction %#02x is not supported", op)
	}
	return 1
}

// divides reports whether op is a division, a remainder or a square root.
func divides(op byte) bool {
	switch op {
	case 0x6d, 0x6e, 0x6f, 0x70, 0x7f, 0x80, 0x81, 0x82, 0x91, 0x95, 0x9f, 0xa3:
		return true
	}
	return false
}

func (f *function) copyBlockType(r *reader) {
	switch {
	case len(r.rest) > 0 && r.rest[0] == typeEmpty:
		f.emit(r.byte())
	case len(r.rest) > 0 && r.rest[0]&0xc0 == 0x40: // negative, so not an index
		f.emit(r.valueType())
	default:
		f.code = appendSigned(f.code, r.index("type", len(f.module.params)))
	}
}

func (f *function) copyMisc(r *reader) (price int) {
	op := r.u32()
	switch {
	case op <= miscLastTruncation:
		f.emit(opMisc, byte(op))
		return priceDivide
	case op == miscDataDrop:
		f.emit(opMisc, miscDataDrop)
		f.emitIndex(r.u32())
		return 1
	case op > miscMemoryFill:
		r.failf("instruction 0xfc %d is not supported", op)
		return 0
	}
	f.chargeLength()
	f.emit(opMisc, byte(op))
	switch op {
	case miscMemoryInit:
		f.emitIndex(r.u32())
	case miscMemoryCopy:
		r.expect(0, secondMemory)
		f.emit(0)
	}
	r.expect(0, secondMemory)
	f.emit(0)
	return priceBulk
}
