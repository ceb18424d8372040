// Package backlog holds packets for a path that cannot take them yet, and
// drops those that have waited too long.
//
// A reliable or congestion-controlled path hides loss from the flows inside
// the tunnel, which then speed up until some buffer is full. Drops here are
// what tells them to slow down.
package backlog

import (
	"bytes"
	"encoding/binary"
	"sync"
	"sync/atomic"
	"time"

	"github.com/wgmux/wgmux/internal/edition"
	"github.com/wgmux/wgmux/internal/wg/wire"
	"github.com/wgmux/wgmux/transport"
)

// MaxPacket is the size of the largest packet that a [Queue] takes.
const MaxPacket = 1<<16 - 1

const (
	// As in CoDel (RFC 8289), a burst may pass and a standing queue may not:
	// once packets have been older than target for all of grace, they go.
	target = 20 * time.Millisecond
	grace  = 100 * time.Millisecond
	maxAge = time.Second

	// 2 MiB is 4 ms at 4 Gbit/s: enough to outlast a time slice.
	maxBulk   = 2 << 20 / edition.Slower
	maxUrgent = 64 << 10

	// What has been taken can no longer be dropped, so a slow path gets little
	// at a time. A fast one has a longer backlog, and gets a share of that.
	minTake = 8 << 10
	maxTake = 128 << 10
)

// A Queue has any number of senders and at most one writer. Handshakes and
// control messages overtake data. The zero value is empty and has no writer.
type Queue struct {
	mu           sync.Mutex
	writing      bool
	urgent, bulk lane
	epoch        time.Time
	late         bool
	lateSince    time.Duration
	dropped      atomic.Uint64
}

// Claim makes the caller the writer, unless there is one. The queue is then
// empty, so the caller may write packets without adding them. A writer calls
// Take until that returns false.
func (q *Queue) Claim() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.claim()
}

func (q *Queue) claim() bool {
	was := q.writing
	q.writing = true
	return !was
}

// Add copies packets in, and reports whether that made the caller the writer.
func (q *Queue) Add(packets [][]byte) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	now := q.now()
	for _, p := range packets {
		switch {
		case len(p) > MaxPacket:
			q.Drop()
		case IsUrgent(p) && q.urgent.size()+len(p) <= maxUrgent:
			q.urgent.push(p, now)
		default:
			for q.bulk.size()+len(p) > maxBulk {
				q.bulk.pop()
				q.Drop()
			}
			q.bulk.push(p, now)
		}
	}
	q.dropOlder(now - maxAge)
	return q.claim()
}

// IsUrgent reports whether a packet is a handshake or a control message, and so overtakes data.
func IsUrgent(packet []byte) bool {
	kind := wire.Classify(packet)
	return kind != wire.Data && kind != wire.Junk
}

// Take moves the next packets into b. If there are none it returns false, and
// the caller is no longer the writer.
func (q *Queue) Take(b *transport.Batch) bool { return q.TakeSome(b, maxTake) }

// TakeSome is Take, but stops at the packet that reaches a positive limit in bytes.
func (q *Queue) TakeSome(b *transport.Batch, limit int) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	b.Reset(nil)
	if q.bulk.size() > 0 {
		q.dropStale(q.now())
	}
	room := min(max(minTake, q.bulk.size()/4), maxTake, limit)
	for _, l := range []*lane{&q.urgent, &q.bulk} {
		for room > 0 && l.size() > 0 {
			p := l.pop()
			b.Packets = append(b.Packets, append(b.Alloc(len(p))[:0], p...))
			room -= recordHeader + len(p)
		}
		l.release()
	}
	if len(b.Packets) == 0 {
		q.writing = false
		q.late = false
	}
	return q.writing
}

// Drop counts a packet that the writer could not send.
func (q *Queue) Drop() { q.dropped.Add(1) }

// Dropped returns the number of packets dropped so far.
func (q *Queue) Dropped() uint64 { return q.dropped.Load() }

func (q *Queue) now() time.Duration {
	if q.epoch.IsZero() {
		q.epoch = time.Now()
	}
	return time.Since(q.epoch)
}

func (q *Queue) dropStale(now time.Duration) {
	switch {
	case now-q.bulk.oldest() <= target:
		q.late = false
	case !q.late:
		q.late = true
		q.lateSince = now
	case now-q.lateSince >= grace:
		q.dropOlder(now - target)
	}
	q.dropOlder(now - maxAge)
}

func (q *Queue) dropOlder(limit time.Duration) {
	for q.bulk.size() > 0 && q.bulk.oldest() < limit {
		q.bulk.pop()
		q.Drop()
	}
}

// A lane is a run of records: a time of arrival, a length and a packet.
type lane struct{ records *bytes.Buffer }

const recordHeader = 8 + 2

// buffers are borrowed, so that a flow with no backlog holds no memory.
var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func (l *lane) size() int {
	if l.records == nil {
		return 0
	}
	return l.records.Len()
}

func (l *lane) push(p []byte, now time.Duration) {
	if l.records == nil {
		l.records = buffers.Get().(*bytes.Buffer)
	}
	var header [recordHeader]byte
	binary.NativeEndian.PutUint64(header[:], uint64(now))
	binary.NativeEndian.PutUint16(header[8:], uint16(len(p)))
	l.records.Write(header[:])
	l.records.Write(p)
}

func (l *lane) oldest() time.Duration {
	return time.Duration(binary.NativeEndian.Uint64(l.records.Bytes()))
}

// pop returns the oldest packet, which is valid until the next push or release.
func (l *lane) pop() []byte {
	header := l.records.Next(recordHeader)
	return l.records.Next(int(binary.NativeEndian.Uint16(header[8:])))
}

func (l *lane) release() {
	if l.records != nil && l.records.Len() == 0 {
		l.records.Reset()
		buffers.Put(l.records)
		l.records = nil
	}
}
