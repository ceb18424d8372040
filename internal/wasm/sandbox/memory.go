package sandbox

import "github.com/tetratelabs/wazero/experimental"

// A memory doubles when it grows. The runtime's own grows as append does, so a
// guest that asks for one page at a time has it copied five times over.
type memory struct {
	bytes []byte
	limit uint64
}

var allocator = experimental.MemoryAllocatorFunc(func(_, limit uint64) experimental.LinearMemory {
	return &memory{bytes: []byte{}, limit: limit}
})

func (m *memory) Reallocate(size uint64) []byte {
	if size > uint64(cap(m.bytes)) {
		m.bytes = append(make([]byte, 0, min(2*size, m.limit)), m.bytes...)
	}
	m.bytes = m.bytes[:size]
	return m.bytes
}

func (*memory) Free() {} // the collector does
