package meter

import (
	"encoding/binary"
	"errors"
	"fmt"
)

var errTruncated = errors.New("it ends too early")

// A reader consumes a module's bytes. Its first error sticks, and empties it.
type reader struct {
	rest []byte
	err  error
}

func (r *reader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
	r.rest = nil
}

func (r *reader) failf(format string, args ...any) { r.fail(fmt.Errorf(format, args...)) }

func (r *reader) bytes(n uint32) []byte {
	if uint64(n) > uint64(len(r.rest)) {
		r.fail(errTruncated)
		return nil
	}
	b := r.rest[:n]
	r.rest = r.rest[n:]
	return b
}

func (r *reader) byte() byte {
	if b := r.bytes(1); b != nil {
		return b[0]
	}
	return 0
}

// expect consumes one byte, for which only one value is supported.
func (r *reader) expect(want byte, otherwise string) {
	if r.byte() != want {
		r.failf("%s is not supported", otherwise)
	}
}

// number consumes a LEB128 number of up to size bytes, and returns them.
func (r *reader) number(size int) []byte {
	for i, b := range r.rest[:min(size, len(r.rest))] {
		if b < 0x80 {
			return r.bytes(uint32(i + 1))
		}
	}
	r.failf("a number is malformed")
	return nil
}

func (r *reader) u32() uint32 {
	n, _ := binary.Uvarint(r.number(5))
	if n > 1<<32-1 {
		r.failf("a number is malformed")
		return 0
	}
	return uint32(n)
}

// count reads how many things follow.
func (r *reader) count(things string, limit int) int {
	n := r.u32()
	if uint64(n) > uint64(limit) {
		r.failf("it has %d %s, and the limit is %d", n, things, limit)
		return 0
	}
	return int(n)
}

// countAndCopy is count for a vector that gets more things. It also returns a
// copy of the vector with its new count, to which they can be appended.
func (r *reader) countAndCopy(things string, limit, more int) (int, []byte) {
	n := r.count(things, limit)
	out := appendUnsigned(nil, uint32(n+more))
	return n, append(out, r.rest...)
}

// index reads a reference to one of n things.
func (r *reader) index(thing string, n int) uint32 {
	i := r.u32()
	if uint64(i) >= uint64(n) {
		r.failf("there is no %s %d", thing, i)
		return 0
	}
	return i
}

func (r *reader) name() []byte { return r.bytes(uint32(r.count("bytes in a name", maxName))) }

func (r *reader) valueType() byte {
	t := r.byte()
	if t < typeF64 || t > typeI32 {
		r.failf("value type %#x is not supported", t)
	}
	return t
}

// finish returns r's error, or an error if bytes are left.
func (r *reader) finish() error {
	if len(r.rest) > 0 {
		r.failf("%d bytes are left over", len(r.rest))
	}
	return r.err
}

func appendUnsigned(b []byte, n uint32) []byte { return binary.AppendUvarint(b, uint64(n)) }

// appendSigned appends n, which is not negative, as a signed LEB128 number.
func appendSigned(b []byte, n uint32) []byte {
	for ; n >= 0x40; n >>= 7 {
		b = append(b, byte(n)|0x80)
	}
	return append(b, byte(n))
}

func appendSized(b, content []byte) []byte {
	b = appendUnsigned(b, uint32(len(content)))
	return append(b, content...)
}
