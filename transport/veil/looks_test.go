package veil

import (
	"encoding/binary"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wgmux/wgmux/internal/testkit/testenv"
	"github.com/wgmux/wgmux/internal/wg/wire"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/transporttest"
)

const samples = 8192

// biasedBits counts the bits, of the first 32 bytes and the last, that are more
// than 7 standard deviations from even. A fair bit is, once in 4*10^11 runs.
func biasedBits(datagram func(i uint64) []byte) (biased int) {
	var ones [33 * 8]int
	for i := range uint64(samples) {
		d := datagram(i)
		for at, b := range append(d[:32:32], d[len(d)-1]) {
			for bit := range 8 {
				ones[8*at+bit] += int(b >> bit & 1)
			}
		}
	}
	for _, n := range ones {
		if math.Abs(float64(n-samples/2)) > 7*math.Sqrt(samples)/2 {
			biased++
		}
	}
	return biased
}

func TestNoBitIsBiased(t *testing.T) {
	client, server := ends(t, secret)
	for name, message := range kinds {
		if n := biasedBits(message); n < 64 {
			t.Errorf("%s: the test finds only %d biased bits in plain WireGuard", name, n)
		}
		for _, end := range []*codec{client, server} {
			if n := biasedBits(func(i uint64) []byte { return end.encodeOne(message(i)) }); n > 0 {
				t.Errorf("%s: %d bits are biased", name, n)
			}
		}
	}
}

func TestLengthsVary(t *testing.T) {
	client, _ := ends(t, secret)
	for name, message := range kinds {
		p := message(1)
		if len(p) >= padBelow {
			continue
		}
		lengths := map[int]bool{}
		for range samples {
			lengths[len(client.encodeOne(p))] = true
		}
		if len(lengths) < 120 {
			t.Errorf("%s: only %d lengths", name, len(lengths))
		}
		for _, telltale := range []int{wire.InitiationSize, wire.ResponseSize, wire.KeepaliveSize} {
			if lengths[telltale] {
				t.Errorf("%s: sent as %d bytes", name, telltale)
			}
		}
	}
}

func TestNDPI(t *testing.T) {
	reader := testenv.Program(t, "ndpiReader")
	classify := func(flow [][]byte) string {
		file := filepath.Join(t.TempDir(), "flow.pcap")
		if err := os.WriteFile(file, pcap(flow), 0o600); err != nil {
			t.Fatal(err)
		}
		out, err := exec.CommandContext(t.Context(), reader, "-v", "2", "-i", file).CombinedOutput()
		if err != nil || !strings.Contains(string(out), "192.0.2.1:40000 <-> 192.0.2.2:40001") {
			t.Fatalf("ndpiReader did not see the flow: %v\n%s", err, out)
		}
		return string(out)
	}

	flow := [][]byte{transporttest.Initiation(7, transport.Key{}), transporttest.Response(8, 7, transport.Key{})}
	for i := range uint64(20) {
		size := []int{32, 128, 1452, 96}[i%4]
		flow = append(flow, transporttest.Data(8, i, size), transporttest.Data(7, i, size))
	}
	if out := classify(flow); !strings.Contains(out, "WireGuard") {
		t.Fatalf("nDPI does not recognise plain WireGuard, so this test shows nothing:\n%s", out)
	}
	client, server := ends(t, secret)
	for i, p := range flow {
		flow[i] = []*codec{client, server}[i%2].encodeOne(p)
	}
	if out := classify(flow); strings.Contains(out, "WireGuard") {
		t.Errorf("nDPI sees through veil:\n%s", out)
	}
}

// pcap returns a capture in which two hosts send the payloads by turns.
func pcap(payloads [][]byte) []byte {
	const rawIP = 101
	be := binary.BigEndian
	var file []byte
	words := func(words ...uint32) {
		for _, w := range words {
			file = be.AppendUint32(file, w)
		}
	}
	words(0xa1b2c3d4, 2<<16|4, 0, 0, 65535, rawIP)
	for i, payload := range payloads {
		from := uint32(i % 2)
		to := uint32(1 - i%2)
		size := uint32(20 + 8 + len(payload))
		words(1, uint32(i)*1000, size, size)                                   // time and lengths
		words(0x45<<24|size, 0, 64<<24|17<<16, 0xc0000201+from, 0xc0000201+to) // IPv4
		words((40000+from)<<16|(40000+to), (size-20)<<16)                      // UDP
		file = append(file, payload...)
	}
	return file
}
