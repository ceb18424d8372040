package stream

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"sync/atomic"
	"testing"
)

// A trickle gives at most step bytes a read.
type trickle struct {
	io.Reader
	step int
}

func (t trickle) Read(p []byte) (int, error) { return t.Reader.Read(p[:min(len(p), t.step)]) }

func FuzzFrames(f *testing.F) {
	f.Add([]byte{0, 1, 'a', 0, 0, 0, 2, 'b', 'c', 0, 9, 'd'}, uint16(0), true)
	f.Add(bytes.Repeat([]byte{0xff}, 3*(1<<16+1)), uint16(999), true)
	f.Add(append(AppendFrame(nil, make([]byte, 40000)), bytes.Repeat([]byte{0, 1, 'a'}, 999)...), uint16(9999), false)
	f.Add(bytes.Repeat(AppendFrame(nil, make([]byte, packetRead-lengthSize)), 3), uint16(packetRead-1), false)
	f.Fuzz(func(t *testing.T, input []byte, step uint16, isKnown bool) {
		var known atomic.Bool
		known.Store(isKnown)
		var want, got [][]byte
		for b := input; len(b) >= 2 && len(b) >= 2+int(b[0])<<8+int(b[1]); {
			size := int(b[0])<<8 + int(b[1])
			if size > 0 && (isKnown || lengthSize+size <= strangerRead) {
				want = append(want, b[2:2+size])
			}
			b = b[2+size:]
		}
		err := readFrames(trickle{bytes.NewReader(input), int(step) + 1}, &known, func(packets [][]byte) {
			for i, p := range packets {
				got = append(got, bytes.Clone(p))
				clear(p)
				packets[i] = nil
			}
		})
		if !errors.Is(err, io.EOF) || !slices.EqualFunc(got, want, bytes.Equal) {
			t.Fatalf("got %d packets and %v, want %d and EOF", len(got), err, len(want))
		}
	})
}

// A spy notes how large a buffer each read offers.
type spy struct {
	io.Reader
	offers []int
}

func (s *spy) Read(p []byte) (int, error) {
	s.offers = append(s.offers, len(p))
	return s.Reader.Read(p)
}

func TestIdleReaderHoldsNoLargeBuffer(t *testing.T) {
	var known atomic.Bool
	known.Store(true)
	download := bytes.Repeat(AppendFrame(nil, make([]byte, 1400)), 1000)
	keepalive := AppendFrame(nil, make([]byte, 32))
	s := &spy{Reader: io.MultiReader(bytes.NewReader(download), bytes.NewReader(keepalive))}
	_ = readFrames(s, &known, func([][]byte) {})
	if last := s.offers[len(s.offers)-1]; slices.Max(s.offers) < maxRead/2 || last != idleRead {
		t.Errorf("the reads took buffers of %v bytes", s.offers)
	}
}

func TestAnIdleReaderDeliversEachBatchWhole(t *testing.T) {
	var known atomic.Bool
	known.Store(true)
	batch := func(count, size int) io.Reader {
		return bytes.NewReader(bytes.Repeat(AppendFrame(nil, make([]byte, size)), count))
	}
	// The first ends where the buffer does, and so must not wait for the second.
	messages := io.MultiReader(batch(2, idleRead/2-lengthSize), batch(1, 32), batch(64, 1400), batch(1, 32), batch(100, 1400))
	var got []int
	_ = readFrames(messages, &known, func(packets [][]byte) { got = append(got, len(packets)) })
	if want := []int{2, 1, 64, 1, 100}; !slices.Equal(got, want) {
		t.Errorf("got batches of %v packets, want %v", got, want)
	}
}
