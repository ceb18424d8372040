package veil

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/wgmux/wgmux/internal/wg/wire"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/transporttest"
)

var secret = transport.Secret([]byte("thirty-two bytes, for tests only"))

func ends(t testing.TB, secret transport.Secret) (client, server *codec) {
	clientEnd, serverEnd, err := Codecs(secret)
	if err != nil {
		t.Fatal(err)
	}
	c, _ := clientEnd(nil)
	s, _ := serverEnd(nil)
	return c.(*codec), s.(*codec)
}

func (c *codec) encodeOne(p []byte) []byte { return through(c.Encode, p) }
func (c *codec) decodeOne(p []byte) []byte { return through(c.Decode, p) }

// through returns what Encode or Decode makes of a copy of p, or nil.
func through(step func(*transport.Batch), p []byte) []byte {
	b := transport.Batch{Packets: [][]byte{bytes.Clone(p)}}
	step(&b)
	if len(b.Packets) == 0 {
		return nil
	}
	return b.Packets[0]
}

// kinds make the i-th message of a flow: a steady index, a counting counter, a zero mac2.
var kinds = map[string]func(i uint64) []byte{
	"initiation": func(uint64) []byte { return transporttest.Initiation(7, transport.Key{}) },
	"response":   func(uint64) []byte { return transporttest.Response(8, 7, transport.Key{}) },
	"cookie":     func(uint64) []byte { return transporttest.Cookie(7) },
	"control":    func(i uint64) []byte { return transporttest.Data(7, 1<<63|i, 80) },
	"keepalive":  func(i uint64) []byte { return transporttest.Data(7, i, wire.KeepaliveSize) },
	"small data": func(i uint64) []byte { return transporttest.Data(7, i, 96) },
	"full data":  func(i uint64) []byte { return transporttest.Data(7, i, 1452) },
}

func TestConformance(t *testing.T) {
	transporttest.Run(t, transporttest.Subject{
		Listen:    func(address string) (transport.Listener, error) { return Listen(address, secret) },
		Candidate: func(address string) transport.Candidate { return Candidate(address, secret) },
	})
}

func TestZeroSecret(t *testing.T) {
	_, listenErr := Listen("127.0.0.1:0", transport.Secret{})
	listener, err := Listen("127.0.0.1:0", secret)
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	_, dialErr := Candidate(listener.Addr().String(), transport.Secret{}).Connect(t.Context(), nil)
	for _, err := range []error{listenErr, dialErr} {
		if err == nil || !strings.Contains(err.Error(), "needs a secret") {
			t.Errorf("got %v, want an error that asks for a secret", err)
		}
	}
}

func TestEverySize(t *testing.T) {
	client, server := ends(t, secret)
	for size := wire.KeepaliveSize; size <= 1500; size++ {
		for counter, overhead := range map[uint64]int{1: 0, 1<<60 - 1: 0, 1 << 60: sealOverhead, 1 << 63: sealOverhead} {
			p := transporttest.Data(1, counter, size)
			datagram := client.encodeOne(p)
			least := size + overhead + 1
			most := 1216
			if size+overhead >= 1200 {
				least = size + overhead
				most = size + overhead
			}
			if len(datagram) < least || len(datagram) > most {
				t.Fatalf("%d bytes with counter %#x became %d, want %d to %d", size, counter, len(datagram), least, most)
			}
			if got := server.decodeOne(datagram); !bytes.Equal(got, p) {
				t.Fatalf("%d bytes with counter %#x came out as %.32x", size, counter, got)
			}
		}
	}
}

func TestRunsShareALength(t *testing.T) {
	client, server := ends(t, secret)
	var want [][]byte
	var b transport.Batch
	for i := range 64 {
		want = append(want, transporttest.Data(1, uint64(i), 96))
		b.Packets = append(b.Packets, bytes.Clone(want[i]))
	}
	client.Encode(&b)
	for _, datagram := range b.Packets {
		if len(datagram) != len(b.Packets[0]) {
			t.Fatalf("lengths %d and %d in one run", len(b.Packets[0]), len(datagram))
		}
	}
	server.Decode(&b)
	if !slices.EqualFunc(b.Packets, want, bytes.Equal) {
		t.Error("the run did not decode to what was sent")
	}
}

func TestNoAllocation(t *testing.T) {
	client, server := ends(t, secret)
	for name, message := range kinds {
		packets := [][]byte{message(1), message(2)}
		var b transport.Batch
		allocations := testing.AllocsPerRun(100, func() {
			b.Reset(packets)
			client.Encode(&b)
			server.Decode(&b)
		})
		if allocations != 0 || len(b.Packets) != len(packets) {
			t.Errorf("%s: %v allocations, and %d of %d packets", name, allocations, len(b.Packets), len(packets))
		}
	}
}

func TestStrangerCostsOneAllocation(t *testing.T) {
	_, serverEnd, _ := Codecs(secret)
	junk := [][]byte{make([]byte, 200)}
	var b transport.Batch
	allocations := testing.AllocsPerRun(100, func() {
		c, _ := serverEnd(nil)
		b.Reset(junk)
		c.Decode(&b)
	})
	if allocations > 1 {
		t.Errorf("%v allocations", allocations)
	}
}

func FuzzDecode(f *testing.F) {
	client, server := ends(f, secret)
	for _, message := range kinds {
		datagram := client.encodeOne(message(1))
		client.encoder.keys.header.Decrypt(datagram, datagram)
		f.Add(datagram)
	}
	// The input's header is in the clear, or no mutation would get past it.
	f.Fuzz(func(t *testing.T, input []byte) {
		datagram := bytes.Clone(input)
		if len(datagram) >= headerSize {
			client.encoder.keys.header.Encrypt(datagram, datagram)
		}
		if p := server.decodeOne(datagram); p != nil && wire.Classify(p) == wire.Junk {
			t.Errorf("decoded to junk: %x", p)
		}
	})
}

func FuzzRoundTrip(f *testing.F) {
	client, server := ends(f, secret)
	for _, message := range kinds {
		f.Add(message(1))
	}
	f.Fuzz(func(t *testing.T, p []byte) {
		datagram := server.encodeOne(p)
		if wire.Classify(p) == wire.Junk {
			if datagram != nil {
				t.Errorf("junk was sent as %x", datagram)
			}
		} else if got := client.decodeOne(datagram); !bytes.Equal(got, p) {
			t.Errorf("came out as %x", got)
		}
	})
}
