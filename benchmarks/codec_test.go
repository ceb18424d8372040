package benchmarks

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/wgmux/wgmux/internal/wg/wire"
	"github.com/wgmux/wgmux/lwo"
	"github.com/wgmux/wgmux/simd"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/ss"
	"github.com/wgmux/wgmux/transport/transporttest"
	"github.com/wgmux/wgmux/transport/veil"
)

// These benchmarks do no I/O. One op encodes a batch in place and decodes it
// again, so it needs no copy to start afresh. Their ns/packet is for one pass:
// the mean of encoding and decoding.

const codecBatchSize = 64 // the most that GRO joins

var codecKey = transport.Key([]byte("a key and a secret for the codec"))

// codecBatch lays copies of p end to end, as GRO does.
func codecBatch(p []byte) [][]byte {
	memory := bytes.Repeat(p, codecBatchSize)
	packets := make([][]byte, codecBatchSize)
	for i := range packets {
		packets[i] = memory[i*len(p):][:len(p):len(p)]
	}
	return packets
}

func reportPerPacket(b *testing.B, passes int) {
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*passes*codecBatchSize), "ns/packet")
}

// BenchmarkKernel sets LWO's vector kernels beside the portable ones. Where
// there is no vector kernel, both lines measure the portable one.
func BenchmarkKernel(b *testing.B) {
	noise := make([]byte, codecBatchSize)
	for _, version := range []string{"lwo1", "lwo2"} {
		for k, name := range []string{simd.Fastest: "vector", simd.Portable: "portable"} {
			v1 := simd.NewV1(codecKey, simd.Kernel(k))
			v2 := simd.NewV2(codecKey, simd.Kernel(k))
			both := func(packets [][]byte) int { return v2.Encode(packets) + v2.Decode(packets) }
			if version == "lwo1" {
				both = func(packets [][]byte) int { return v1.Encode(packets, noise) + v1.Decode(packets) }
			}
			b.Run(fmt.Sprintf("codec=%s/kernel=%s", version, name), func(b *testing.B) {
				packets := codecBatch(transporttest.Data(1, 1, 1452))
				for b.Loop() {
					if both(packets) != 2*codecBatchSize {
						b.Fatal("a kernel stopped early")
					}
				}
				reportPerPacket(b, 2)
			})
		}
	}
}

type codecPair struct {
	name           string
	client, server transport.Codec
}

func codecPairs(b *testing.B) (pairs []codecPair) {
	add := func(name string, clientEnd, serverEnd transport.CodecMaker, err error) {
		if err != nil {
			b.Fatal(err)
		}
		client, _ := clientEnd(nil) // these makers never fail
		server, _ := serverEnd(nil)
		pairs = append(pairs, codecPair{name, client, server})
	}
	client, server := lwo.V1Codecs(codecKey, codecKey)
	add("lwo1", client, server, nil)
	client, server = lwo.V2Codecs(codecKey)
	add("lwo2", client, server, nil)
	client, server, err := veil.Codecs(transport.Secret(codecKey))
	add("veil", client, server, err)
	for _, method := range []string{"aes-128-gcm", "aes-256-gcm", "chacha20-ietf-poly1305"} {
		client, server, err = ss.Codecs(ss.Options{Method: method, Password: "benchmark"})
		add("ss-"+method, client, server, err)
	}
	return pairs
}

// BenchmarkCodec measures whole codecs, on data that carries 64, 512 and 1420
// bytes, and on initiations. With -tags purego, LWO uses its portable kernels.
func BenchmarkCodec(b *testing.B) {
	for _, pair := range codecPairs(b) {
		run := func(name string, p []byte) {
			b.Run(fmt.Sprintf("codec=%s/packet=%s", pair.name, name), func(b *testing.B) {
				b.ReportAllocs()
				packets := codecBatch(p)
				var batch transport.Batch
				for b.Loop() {
					batch.Reset(packets)
					pair.client.Encode(&batch)
					pair.server.Decode(&batch)
				}
				if len(batch.Packets) != codecBatchSize || !bytes.Equal(batch.Packets[0], p) {
					b.Fatal("the batch did not survive")
				}
				reportPerPacket(b, 2)
			})
		}
		for _, size := range []int{64, 512, 1420} {
			run(fmt.Sprint(size), transporttest.Data(1, 1, size+wire.KeepaliveSize))
		}
		run("handshake", transporttest.Initiation(1, codecKey))
	}
}

// BenchmarkLWO2Padding decodes initiations with and without padding. A sender
// always pads, so there is no such pair for encoding.
func BenchmarkLWO2Padding(b *testing.B) {
	clientEnd, serverEnd := lwo.V2Codecs(codecKey)
	client, _ := clientEnd(nil)
	server, _ := serverEnd(nil)
	// The mask repeats every 256 bytes of length, so the most padding can be cut off.
	var batch transport.Batch
	for len(batch.Packets) == 0 || len(batch.Packets[0]) != wire.InitiationSize+256 {
		batch.Reset([][]byte{transporttest.Initiation(1, codecKey)})
		client.Encode(&batch)
	}
	padded := batch.Packets[0]
	for _, padding := range []int{0, 256} {
		b.Run(fmt.Sprintf("padding=%d", padding), func(b *testing.B) {
			packets := codecBatch(padded[:wire.InitiationSize+padding])
			var batch transport.Batch
			for b.Loop() {
				for _, p := range packets {
					copy(p, padded[:wire.InitiationSize])
				}
				batch.Reset(packets)
				server.Decode(&batch)
				if len(batch.Packets) != codecBatchSize {
					b.Fatal("the batch did not decode")
				}
			}
			reportPerPacket(b, 1)
		})
	}
}
