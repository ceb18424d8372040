// Package fetch decides which chunk of something that a relay has published to
// ask for, and when. It does no I/O and reads no clock.
package fetch

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/wgmux/wgmux/internal/session/control"
	"github.com/wgmux/wgmux/internal/session/when"
)

const (
	// A transfer keeps few chunks in flight, and fewer once they queue up, so
	// that the tunnel's own traffic hardly notices. Loss alone does not slow it.
	minWindow   = 2
	maxWindow   = 32
	targetQueue = 25 * time.Millisecond
	minChunkGap = time.Millisecond // 8 Mbit/s
)

// A Transfer asks for one chunk after another, and again for those that are lost.
type Transfer struct {
	digest [sha256.Size]byte
	limit  int

	data     []byte // nil until the first chunk has told the length
	next     int    // the first offset never asked for
	requests []request
	lastAsk  time.Time

	window   float64
	path     uint32 // that the round trips are of
	rtt, low time.Duration
}

type request struct {
	offset int
	asked  time.Time
	again  bool // so its answer measures nothing
}

// A Path is what a transfer must know of the path in use.
type Path struct {
	ID                 uint32
	RoundTrip, Timeout time.Duration
}

// New returns a transfer of at most limit bytes.
func New(digest [sha256.Size]byte, limit int) *Transfer {
	return &Transfer{digest: digest, limit: limit, window: minWindow}
}

// Digest names what is being fetched.
func (t *Transfer) Digest() [sha256.Size]byte { return t.digest }

// AskAt returns when Ask is due.
func (t *Transfer) AskAt(p Path) time.Time {
	gap := max(minChunkGap, time.Duration(float64(t.rtt)/t.window))
	hasRoom := len(t.requests) < int(t.window) && t.next < max(len(t.data), 1)
	hasWork := when.Any(when.If(hasRoom, when.AtOnce()), t.lostAt(p))
	return when.All(when.NotBefore(t.lastAsk, gap), hasWork)
}

// lostAt returns when the oldest request counts as lost.
func (t *Transfer) lostAt(p Path) time.Time {
	if len(t.requests) == 0 {
		return when.Never()
	}
	return t.requests[0].asked.Add(max(2*t.rtt, p.Timeout))
}

// Ask returns the offset to ask for now, and whether that was lost twice before.
func (t *Transfer) Ask(p Path, now time.Time) (offset uint32, lostTwice bool) {
	r := request{offset: t.next, asked: now}
	if when.Come(t.lostAt(p), now) {
		r.offset = t.requests[0].offset
		r.again = true
		lostTwice = t.requests[0].again
		t.requests = t.requests[1:]
	} else {
		t.next += control.ChunkSize
	}
	t.requests = append(t.requests, r)
	t.lastAsk = now
	if t.path != p.ID {
		t.path = p.ID
		t.window = minWindow
		t.rtt = p.RoundTrip
		t.low = p.RoundTrip
	}
	return uint32(r.offset), lostTwice
}

// Take takes a chunk, and reports whether the transfer has ended, and how.
func (t *Transfer) Take(chunk control.Message, now time.Time) (ended bool, err error) {
	i := slices.IndexFunc(t.requests, func(r request) bool { return r.offset == int(chunk.Offset) })
	switch {
	case chunk.Digest != t.digest || i < 0:
		return false, nil
	case chunk.Total == 0:
		return true, errors.New("the relay no longer has it")
	case int64(chunk.Total) > int64(t.limit):
		return true, fmt.Errorf("it has %d bytes, and the limit is %d", chunk.Total, t.limit)
	case t.data == nil:
		t.data = make([]byte, chunk.Total)
	}
	r := t.requests[i]
	t.requests = slices.Delete(t.requests, i, i+1)
	copy(t.data[r.offset:], chunk.Data) // the digest will tell if that was right
	if !r.again {
		t.adjustWindow(now.Sub(r.asked))
	}
	return len(t.requests) == 0 && t.next >= len(t.data), nil
}

func (t *Transfer) adjustWindow(rtt time.Duration) {
	t.rtt = rtt
	t.low = min(t.low, rtt)
	if rtt-t.low < targetQueue {
		t.window = min(t.window+0.5, maxWindow)
	} else {
		t.window = max(t.window-0.5, minWindow)
	}
}

// Result returns what a transfer that ended well has brought, if it is genuine.
func (t *Transfer) Result() ([]byte, error) {
	if sha256.Sum256(t.data) != t.digest {
		return nil, errors.New("what the relay sent does not match its digest")
	}
	return t.data, nil
}
