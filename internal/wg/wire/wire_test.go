package wire_test

import (
	"slices"
	"testing"

	"github.com/wgmux/wgmux/internal/wg/wire"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/transporttest"
)

func TestClassify(t *testing.T) {
	reserved := transporttest.Data(1, 1, 64)
	reserved[2] = 1
	for want, packets := range map[wire.Kind][][]byte{
		wire.Initiation: {transporttest.Initiation(1, transport.Key{})},
		wire.Response:   {transporttest.Response(1, 2, transport.Key{})},
		wire.Cookie:     {transporttest.Cookie(1)},
		wire.Data:       {transporttest.Data(1, 0, 32), transporttest.Data(1, 1<<63-1, 1452)},
		wire.Control:    {transporttest.Data(1, 1<<63, 32)},
		wire.Junk: {
			nil, reserved, make([]byte, 148), transporttest.Data(1, 0, 32)[:31],
			append(transporttest.Initiation(1, transport.Key{}), 0), transporttest.Cookie(1)[:63],
		},
	} {
		for _, p := range packets {
			if got := wire.Classify(p); got != want {
				t.Errorf("%x is of kind %d, want %d", p, got, want)
			}
		}
	}
}

// That mac1 is WireGuard's is shown by the tests with real devices.
func TestMAC1CoversAllButMAC2(t *testing.T) {
	mac := wire.NewMAC1(transport.Key{1})
	other := wire.NewMAC1(transport.Key{2})
	p := transporttest.Response(1, 2, transport.Key{1})
	if other.Valid(p) {
		t.Error("valid for another key")
	}
	for i := range p {
		p[i] ^= 1
		got := mac.Valid(p)
		if want := i >= 76; got != want {
			t.Errorf("with byte %d changed, Valid is %v", i, got)
		}
		p[i] ^= 1
	}
}

func TestIndicesKeepTheLastThree(t *testing.T) {
	var s wire.Indices
	var evicted []uint32
	for _, index := range []uint32{1, 2, 2, 3, 4, 5} {
		if old, ok := s.Add(index); ok {
			evicted = append(evicted, old)
		}
	}
	if !slices.Equal(s, wire.Indices{3, 4, 5}) || !slices.Equal(evicted, []uint32{1, 2}) {
		t.Errorf("kept %v, evicted %v", s, evicted)
	}
}

func FuzzClassify(f *testing.F) {
	f.Add(transporttest.Data(1, 1, 32))
	f.Add(transporttest.Initiation(1, transport.Key{}))
	f.Add(transporttest.Response(1, 2, transport.Key{}))
	mac := wire.NewMAC1(transport.Key{})
	f.Fuzz(func(t *testing.T, p []byte) {
		kind := wire.Classify(p)
		index := uint32(0)
		if kind != wire.Junk {
			index = wire.Receiver(p)
		}
		if wire.AllData([][]byte{p}, index) != (kind == wire.Data) {
			t.Errorf("AllData and Classify disagree on %x", p)
		}
		if kind == wire.Initiation || kind == wire.Response {
			mac.Sign(p)
			if !mac.Valid(p) {
				t.Errorf("a fresh mac1 is not valid: %x", p)
			}
		}
	})
}
