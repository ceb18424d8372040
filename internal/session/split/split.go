// Package split sends a data packet that is too large for its path as two pieces,
// and joins them again. A piece has the shape of data, so every transport carries
// it, and WireGuard authenticates the whole. The format is in docs/protocols.md.
package split

import (
	"slices"
	"sync"

	"github.com/wgmux/wgmux/internal/wg/wire"
	"github.com/wgmux/wgmux/transport"
)

const (
	// MinLimit is the smallest limit that is heeded.
	MinLimit = 1024

	// The marks are in the counter's top byte, which WireGuard keeps below 0x10.
	markAt = wire.HeaderSize - 1
	second = 0x20

	// headroom is for a codec that treats a piece as it does a control message.
	headroom = 32
	// minPiece makes a piece pass for data.
	minPiece = wire.KeepaliveSize
	// maxPiece bounds what a Joiner holds, and leaves room for a jumbo frame.
	maxPiece = 9000
	// maxWaiting is how many packets' pieces may be reordered among each other.
	maxWaiting = 4
)

var batches = sync.Pool{New: func() any { return new(transport.Batch) }}

// A Sender takes a batch, which it may overwrite.
type Sender interface{ Send(packets [][]byte) error }

// Send sends packets, those above the limit in two pieces. What is too large for
// that goes as it is, and so does everything if the limit is zero.
func Send(to Sender, packets [][]byte, limit int) error {
	if limit < MinLimit || !slices.ContainsFunc(packets, func(p []byte) bool { return len(p) > limit }) {
		return to.Send(packets)
	}
	b := batches.Get().(*transport.Batch)
	defer batches.Put(b)
	b.Reset(nil)
	for _, p := range packets {
		cut := min(limit-headroom, maxPiece, len(p)-minPiece+wire.HeaderSize)
		rest := wire.HeaderSize + len(p) - cut
		if len(p) <= limit || rest > cut || wire.Classify(p) != wire.Data || p[markAt] >= second {
			b.Packets = append(b.Packets, p)
			continue
		}
		p[markAt] |= wire.PieceBit
		tail := b.Alloc(rest)
		copy(tail, p[:wire.HeaderSize])
		copy(tail[wire.HeaderSize:], p[cut:])
		tail[markAt] |= second
		b.Packets = append(b.Packets, p[:cut], tail)
	}
	defer clear(b.Packets)
	return to.Send(b.Packets)
}

// A Joiner joins the pieces that one path brings. The zero value is ready, and
// holds no memory until a piece comes. It is not safe for concurrent use.
type Joiner struct {
	waiting [][]byte // copies of pieces, the oldest first; empty ones are spare
	whole   transport.Batch
}

// Join returns packets, in the same slice, with a whole packet in the place of the
// piece that completes it. The result is valid until the next call.
func (j *Joiner) Join(packets [][]byte) [][]byte {
	j.whole.Reset(nil)
	kept := packets[:0]
	for _, p := range packets {
		if wire.IsPiece(p) {
			p = j.take(p)
		}
		if p != nil {
			kept = append(kept, p)
		}
	}
	return kept
}

// take returns nil unless the other piece has come.
func (j *Joiner) take(piece []byte) []byte {
	if len(piece) > maxPiece {
		return nil
	}
	i := slices.IndexFunc(j.waiting, func(other []byte) bool { return match(piece, other) })
	if i < 0 {
		j.hold(piece)
		return nil
	}
	head := j.waiting[i]
	tail := piece
	j.waiting[i] = head[:0]
	if head[markAt]&second != 0 {
		head, tail = tail, head
	}
	whole := j.whole.Alloc(len(head) + len(tail) - wire.HeaderSize)
	copy(whole, head)
	copy(whole[len(head):], tail[wire.HeaderSize:])
	whole[markAt] &^= wire.PieceBit
	return whole
}

// hold keeps a copy of piece, in spare memory or else in the oldest piece's.
func (j *Joiner) hold(piece []byte) {
	i := slices.IndexFunc(j.waiting, func(held []byte) bool { return len(held) == 0 })
	if i < 0 && len(j.waiting) == maxWaiting {
		i = 0
	}
	var memory []byte
	if i >= 0 {
		memory = j.waiting[i][:0]
		j.waiting = slices.Delete(j.waiting, i, i+1)
	}
	j.waiting = append(j.waiting, append(memory, piece...))
}

func match(a, b []byte) bool {
	return len(b) > 0 && a[markAt]^b[markAt] == second && [markAt]byte(a) == [markAt]byte(b)
}
