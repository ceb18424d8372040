package transport

import "sync"

// A Codec is a disguise for one UDP flow. It does no I/O. Encode and Decode
// may run concurrently with each other, but neither does with itself. Both
// may work in place. Decode gets whatever anyone sent, of any length.
//
// If a Codec is an [io.Closer], it is closed once when its flow ends, which
// may be during or just before a call of Encode or Decode.
type Codec interface {
	// Encode replaces WireGuard's packets with the datagrams to send.
	Encode(*Batch)
	// Decode replaces received datagrams with WireGuard's packets, and leaves
	// out those that it does not recognise.
	Decode(*Batch)
}

// A CodecMaker returns the codec for a new flow. A listener calls it for each
// batch from an unknown address, so it should be cheap. Calls may overlap. An
// error fails the dial, or at a listener drops the batch.
type CodecMaker func(Wire) (Codec, error)

// A Wire is for the rare codec that acts by itself: with decoys, timers or a
// handshake of its own. Its methods may be called at any time.
type Wire interface {
	// Write sends datagrams as they are, and is lent them. It never waits.
	Write(datagrams [][]byte)
	// Fail ends the flow with the given reason, a moment later.
	Fail(error)
}

// A Handshaker is a server's [Codec] that must remember a client before any
// WireGuard packet has come. A listener calls Handshaking after Decode, if the
// flow has not been accepted. Once that is true it keeps the flow, within a
// limit on their number and time.
type Handshaker interface {
	Handshaking() bool
}

// A Batch is the packets that a [Codec] works on, and memory for those that
// grow. The codec may change, replace, drop and add packets. It must not append
// to one, since the next may lie right behind it: use [Batch.Alloc].
type Batch struct {
	Packets [][]byte
	arena   []byte
}

// Alloc returns n bytes with arbitrary contents, valid until the next Reset.
// Successive results are neighbours where possible, which sends faster.
func (b *Batch) Alloc(n int) []byte {
	if n > cap(b.arena)-len(b.arena) {
		// Earlier results keep the old arena alive; doubling soon fits a whole batch.
		b.arena = make([]byte, 0, max(n, 2*cap(b.arena), 4096))
	}
	start := len(b.arena)
	b.arena = b.arena[:start+n]
	return b.arena[start : start+n : start+n]
}

// Reset makes b hold packets, and reuses the memory that Alloc gave out. It is
// for whoever calls a codec, not for the codec.
func (b *Batch) Reset(packets [][]byte) {
	b.Packets = append(b.Packets[:0], packets...)
	b.arena = b.arena[:0]
}

// batches are borrowed for each call, so that an idle flow holds no memory.
var batches = sync.Pool{New: func() any { return new(Batch) }}

func borrowBatch(packets [][]byte) *Batch {
	b := batches.Get().(*Batch)
	b.Reset(packets)
	return b
}

// plain is the codec that disguises nothing.
type plain struct{}

func (plain) Encode(*Batch) {}
func (plain) Decode(*Batch) {}

func newPlain(Wire) (Codec, error) { return plain{}, nil }
