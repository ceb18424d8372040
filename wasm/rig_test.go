package wasm_test

import (
	"bytes"
	"io"
	"log/slog"
	"sync"
	"testing"

	"github.com/wgmux/wgmux/internal/testkit/testenv"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/wasm"
)

func load(t testing.TB, code []byte) (*wasm.Module, *testenv.Log, error) {
	log := new(testenv.Log)
	m, err := wasm.Load(write(t, "test.wasm", code), wasm.Options{AllowUnsigned: true, Logger: slog.New(slog.NewTextHandler(log, nil))})
	if err == nil {
		t.Cleanup(func() { m.Close() })
	}
	return m, log, err
}

func loadAssembled(t testing.TB, changed bodies) (*wasm.Module, *testenv.Log) {
	t.Helper()
	m, log, err := load(t, assemble(changed))
	return must(m, err)(t), log
}

// An end is a codec on a wire that only records.
type end struct {
	codec transport.Codec

	mu      sync.Mutex
	written [][]byte
	failure error
}

func (e *end) Write(datagrams [][]byte) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, d := range datagrams {
		e.written = append(e.written, bytes.Clone(d))
	}
}

func (e *end) Fail(err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.failure = err
}

// take returns what was written since the last time.
func (e *end) take() (written [][]byte) {
	e.mu.Lock()
	defer e.mu.Unlock()
	written = e.written
	e.written = nil
	return written
}

func (e *end) failed() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.failure
}

func (e *end) encode(packets ...[]byte) [][]byte { return apply(e.codec.Encode, packets) }
func (e *end) decode(packets ...[]byte) [][]byte { return apply(e.codec.Decode, packets) }

func apply(step func(*transport.Batch), packets [][]byte) [][]byte {
	var b transport.Batch
	b.Reset(packets)
	step(&b)
	return b.Packets
}

func newEnd(t testing.TB, newCodec transport.CodecMaker) *end {
	t.Helper()
	e := new(end)
	e.codec = must(newCodec(e))(t)
	return e
}

func newClient(t testing.TB, m *wasm.Module) *end {
	t.Helper()
	return newEnd(t, func(w transport.Wire) (transport.Codec, error) { return m.ClientCodec(w, nil) })
}

// weight is the size of packets with their IPv6 and UDP headers.
func weight(packets ...[]byte) (n int) {
	for _, p := range packets {
		n += len(p) + 48
	}
	return n
}

func (e *end) close() { e.codec.(io.Closer).Close() }
