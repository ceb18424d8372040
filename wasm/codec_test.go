package wasm_test

import (
	"bytes"
	"net/url"
	"testing"

	"github.com/wgmux/wgmux/internal/testkit/testenv"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/transporttest"
)

const batchSize = 64

// thereAndBack returns a function that encodes and decodes one batch.
func thereAndBack(t testing.TB, name, query string, size int) func() {
	m := module(t, "modules/"+name)
	config := must(url.ParseQuery(query))(t)
	client := newEnd(t, func(w transport.Wire) (transport.Codec, error) { return m.ClientCodec(w, config) })
	relay := newEnd(t, must(m.RelayCodecs(config))(t))
	t.Cleanup(client.close)
	memory := bytes.Repeat(transporttest.Data(1, 1, size), batchSize)
	packets := make([][]byte, batchSize)
	for i := range packets {
		packets[i] = memory[i*size:][:size]
	}
	var b transport.Batch
	return func() {
		b.Reset(packets)
		client.codec.Encode(&b)
		relay.codec.Decode(&b)
		if len(b.Packets) != batchSize {
			t.Fatalf("%d packets came back; failures %v, %v", len(b.Packets), client.failed(), relay.failed())
		}
	}
}

func TestNoAllocationPerPacket(t *testing.T) {
	if testenv.Race {
		t.Skip("the race detector allocates")
	}
	for _, s := range shipped {
		want := 0.0
		if s.name == "shadowsocks" {
			want = 2 * batchSize // each packet has a key of its own, and Go's cipher allocates for a key
		}
		if got := testing.AllocsPerRun(100, thereAndBack(t, s.name, s.query, 1420)); got > want {
			t.Errorf("%s: %v allocations for a batch, want %v", s.name, got, want)
		}
	}
}

// BenchmarkModule does no I/O. Its ns/packet is the mean of encoding and decoding.
func BenchmarkModule(b *testing.B) {
	for _, s := range shipped {
		b.Run(s.name, func(b *testing.B) {
			step := thereAndBack(b, s.name, s.query, 1420)
			for b.Loop() {
				step()
			}
			b.ReportMetric(float64(b.Elapsed())/float64(2*batchSize*b.N), "ns/packet")
		})
	}
}
