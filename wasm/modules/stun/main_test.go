package main

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/wgmux/wgmux/internal/testkit/testenv"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/transporttest"
	"github.com/wgmux/wgmux/wasm/guest"
)

var (
	initiation = transporttest.Initiation(7, transport.Key{})
	response   = transporttest.Response(8, 7, transport.Key{})
	data       = transporttest.Data(8, 0, 1452)
)

func ends(t testing.TB) (client, relay *guest.End) {
	client, relay, err := guest.Simulate(setup, "")
	if err != nil {
		t.Fatal(err)
	}
	return client, relay
}

func kinds(datagrams [][]byte) (kinds []uint16) {
	for _, d := range datagrams {
		kinds = append(kinds, message(d).kind())
	}
	return kinds
}

func TestRelayIsSilentUntilWireGuardAnswers(t *testing.T) {
	client, relay := ends(t)
	requests := client.Encode(initiation).Sent
	got := relay.Decode(requests...)
	if len(got.Sent) > 0 || !relay.Handshaking || len(got.Delivered) != 1 || !bytes.Equal(got.Delivered[0], initiation) {
		t.Fatalf("sent %x, delivered %x", got.Sent, got.Delivered)
	}
	answers := relay.Encode(response).Sent
	if want := []uint16{0x101, 0x103, 0x108, 0x17}; !slices.Equal(kinds(answers), want) {
		t.Fatalf("answered with %x, want %x", kinds(answers), want)
	}
	for i, answer := range answers[:3] {
		if !bytes.Equal(answer[8:headerSize], requests[i][8:headerSize]) {
			t.Errorf("answer %d has another transaction ID", i)
		}
	}
}

func TestChecksLapseWhenIdle(t *testing.T) {
	client, _ := ends(t)
	for i := range checksPerRefresh {
		client.Encode(data)
		want := []uint16{methodBinding}
		if i == checksPerRefresh-1 {
			want = append(want, methodRefresh, methodChannelBind)
		}
		delay := client.Timer
		if got := kinds(client.Wake().Sent); delay < 4*time.Second || delay > 6*time.Second || !slices.Equal(got, want) {
			t.Fatalf("check %d: sent %x after %v", i, got, delay)
		}
	}
	if sent := client.Wake().Sent; len(sent) > 0 || client.Timer >= 0 {
		t.Errorf("an idle client sent %x, and set its timer to %v", sent, client.Timer)
	}
}

func TestNoRunOfZeros(t *testing.T) {
	client, _ := ends(t)
	for _, d := range client.Encode(initiation, response, transporttest.Data(0, 0, 32), data).Sent {
		if bytes.Contains(d, make([]byte, 7)) {
			t.Errorf("WireGuard shows in %x", d)
		}
	}
}

// The sample IPv4 response of RFC 5769, section 2.2.
func TestFingerprint(t *testing.T) {
	want, _ := hex.DecodeString("0101003c2112a442b7e7a701bc34d686fa87dfae8022000b7465737420766563746f7220" +
		"002000080001a147e112a643000800142b91f599fd9e90c38c7489f92af9ba53f06be7d780280004c07d4c96")
	if got := message(bytes.Clone(want[:len(want)-8])).finish(); !bytes.Equal(got, want) {
		t.Errorf("got %x", got)
	}
}

// A capture is a pcap file of one UDP flow, on ports that say nothing.
type capture []byte

func (c *capture) add(fromClient bool, payloads ...[]byte) {
	const rawIPv4 = 228
	if len(*c) == 0 {
		*c, _ = binary.Append(nil, binary.BigEndian, []uint32{0xa1b2c3d4, 0x00020004, 0, 0, 1 << 16, rawIPv4})
	}
	ends := []byte{192, 0, 2, 1, 192, 0, 2, 2, 0xc0, 0x01, 0xb0, 0x02}
	if !fromClient {
		ends = slices.Concat(ends[4:8], ends[:4], ends[10:], ends[8:10])
	}
	for _, p := range payloads {
		n := uint32(len(p) + 28)
		*c, _ = binary.Append(*c, binary.BigEndian, []uint32{1, uint32(len(*c)), n, n, 0x45000000 | n, 0, 0x40110000})
		*c = append(binary.BigEndian.AppendUint32(append(*c, ends...), (n-20)<<16), p...)
	}
}

func TestNDPICallsItSTUN(t *testing.T) {
	reader := testenv.Program(t, "ndpiReader")
	var bare, disguised capture
	client, relay := ends(t)
	packets := [][]byte{initiation, response}
	for i := range uint64(60) {
		packets = append(packets, transporttest.Data(uint32(8-i%2), i/2, []int{32, 96, 1452}[i%3]))
	}
	for i, p := range packets {
		from := client
		to := relay
		if i%2 == 1 {
			from = relay
			to = client
		}
		sent := from.Encode(p).Sent
		bare.add(from == client, p)
		disguised.add(from == client, sent...)
		disguised.add(from != client, to.Decode(sent...).Sent...)
	}
	for want, c := range map[string]capture{"/WireGuard]": bare, "/STUN]": disguised} {
		path := filepath.Join(t.TempDir(), "flow.pcap")
		if err := os.WriteFile(path, c, 0o600); err != nil {
			t.Fatal(err)
		}
		if output, err := exec.Command(reader, "-v", "2", "-i", path).CombinedOutput(); err != nil || !strings.Contains(string(output), want) {
			t.Errorf("want %s: %v\n%s", want, err, output)
		}
	}
}

func FuzzDecode(f *testing.F) {
	client, _ := ends(f)
	for _, d := range client.Encode(initiation, data).Sent {
		f.Add(d)
	}
	f.Fuzz(func(t *testing.T, datagram []byte) {
		client, relay := ends(t)
		if len(client.Decode(datagram).Sent)+len(relay.Decode(datagram).Sent) > 0 {
			t.Error("a stranger got an answer")
		}
		relay.Encode(response)
	})
}
