package bond

import (
	"slices"
	"sync"
)

// A fifo is a queue that reuses its memory.
type fifo[T any] struct {
	items []T
	head  int
}

func (q *fifo[T]) len() int { return len(q.items) - q.head }

func (q *fifo[T]) all() []T { return q.items[q.head:] }

func (q *fifo[T]) first() T { return q.items[q.head] }

func (q *fifo[T]) push(item T) { q.insert(q.len(), item) }

func (q *fifo[T]) insert(i int, item T) {
	if len(q.items) == cap(q.items) && q.head >= q.len() {
		q.items = slices.Delete(q.items, 0, q.head)
		q.head = 0
	}
	q.items = slices.Insert(q.items, q.head+i, item)
}

func (q *fifo[T]) pop() T {
	item := q.first()
	clear(q.all()[:1])
	q.head++
	return item
}

// A buffer holds a copy of one packet.
type buffer struct{ data []byte }

// bufferSize holds any packet that Ethernet carries.
const bufferSize = 1500

var buffers = sync.Pool{New: func() any { return &buffer{make([]byte, 0, bufferSize)} }}

func keep(packet []byte) *buffer {
	b := buffers.Get().(*buffer)
	b.data = append(b.data[:0], packet...)
	return b
}

// recycle lets go of a buffer that has grown, which no limit would count in full.
func (b *buffer) recycle() {
	if cap(b.data) == bufferSize {
		buffers.Put(b)
	}
}

// free recycles spent, and returns it empty.
func free(spent []*buffer) []*buffer {
	for _, b := range spent {
		b.recycle()
	}
	clear(spent)
	return spent[:0]
}
