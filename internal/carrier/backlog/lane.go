package backlog

import (
	"bytes"
	"encoding/binary"
	"math"
	"sync"
	"time"
)

const (
	// As in CoDel (RFC 8289), a burst may pass and a standing queue may not: while
	// packets stay older than target, one goes after grace, and then ever sooner.
	target = 20 * time.Millisecond
	grace  = 100 * time.Millisecond
	// A flow that has not slowed down after patience loses all that is late, until it does.
	// That outlasts the pause in which BBR measures the round trip.
	patience = 600 * time.Millisecond
	maxAge   = time.Second
	// On a very slow path, even the shortest queue is late.
	shortest = 3000
)

// A lane is a run of records: a time of arrival, a length and a packet.
type lane struct {
	records     *bytes.Buffer
	lateSince   time.Duration
	nextDrop    time.Duration // zero unless packets are late
	drops       int           // since then
	strictUntil time.Duration
}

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
		l.nextDrop = 0
	}
}

// shrink drops the oldest packets until size bytes are left.
func (l *lane) shrink(size int) (dropped uint64) {
	for l.size() > size {
		l.pop()
		dropped++
	}
	return dropped
}

func (l *lane) isLate(now time.Duration) bool { return l.size() > shortest && now-l.oldest() > target }

func (l *lane) dropStale(now time.Duration) (dropped uint64) {
	switch {
	case !l.isLate(now):
		l.nextDrop = 0
	case l.nextDrop == 0:
		l.lateSince = now
		l.nextDrop = now + grace
		l.drops = 0
	case now < l.strictUntil || now-l.lateSince >= patience:
		l.strictUntil = now + grace
		for l.isLate(now) {
			l.pop()
			dropped++
		}
	case now >= l.nextDrop:
		l.drops++
		l.nextDrop = now + time.Duration(float64(grace)/math.Sqrt(float64(l.drops)))
		l.pop()
		dropped++
	}
	return dropped + l.dropOlder(now-maxAge)
}

func (l *lane) dropOlder(limit time.Duration) (dropped uint64) {
	for l.size() > 0 && l.oldest() < limit {
		l.pop()
		dropped++
	}
	return dropped
}
