package guest

import (
	"iter"

	"github.com/wgmux/wgmux/internal/wasm/abi"
)

// A Batch is the packets or datagrams of one call. A codec may change their
// bytes, and must copy those that it wants to keep. What it does not send,
// deliver or forward is dropped.
type Batch struct {
	host *host
	n    int
}

// Len returns their number, from 1 to 128.
func (b Batch) Len() int { return b.n }

// Size returns the length of one, even if [Transport.Window] shows less of it.
func (b Batch) Size(i int) int { return b.host.size(i) }

// All yields each with its index.
func (b Batch) All() iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		for i := range b.n {
			if !yield(i, b.host.input(i)) {
				return
			}
		}
	}
}

// Forward passes on those with an index from first to before end. It is
// [Flow.Send] in Encode and [Flow.Deliver] in Decode, without a copy: so unless
// there is a [Transport.Window], they go as they arrived, whatever was written
// over them. Each may be forwarded once, whole or in part, and only in order.
func (b Batch) Forward(first, end int) { b.host.forward(abi.Forward, first, end) }

// ForwardPart is Forward for bytes [from:to] of one.
func (b Batch) ForwardPart(i, from, to int) { b.host.forward(abi.ForwardPart+uint32(i), from, to) }
