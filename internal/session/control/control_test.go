package control

import (
	"bytes"
	"encoding/hex"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/wgmux/wgmux/internal/wg/wire"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/transporttest"
)

func counting(from byte, n int) []byte {
	b := make([]byte, n)
	for i := range b {
		b[i] = from + byte(i)
	}
	return b
}

var (
	secret = transport.Secret(counting(0, 32))
	join   = Message{Kind: Join, Session: SessionID(counting(0x20, 16)), Path: 1, Seq: 2, ClientKey: transport.Key(counting(0x40, 32))}
	ack    = Message{Kind: Ack, Session: join.Session, Path: 1, Seq: 1, Acked: 2, Challenge: Challenge(counting(0x60, 8)), Downlink: true}
	fetch  = Message{Kind: Fetch, Digest: [32]byte{1}, Offset: 2000}
	chunk  = Message{Kind: Chunk, Digest: [32]byte{1}, Offset: 2000, Total: 5000, Data: counting(0, ChunkSize)}
	bonded = Message{Kind: Join, Session: join.Session, Path: 1, Seq: 2, Mode: Aggregate, Members: []uint32{1, 5}}
	report = Message{Kind: Report, Session: join.Session, Path: 1, Seq: 3, Challenge: ack.Challenge, Progress: Progress{
		InUse: []uint32{1, 5}, Hold: 100 * time.Millisecond, Next: Position{7, 1000}, Loss: 655,
		Packets: 400, Newest: Position{9, 500}, Arrived: time.Second, Waited: time.Millisecond,
	}}
)

func TestRoundTrip(t *testing.T) {
	client := ClientBox(secret)
	relay := RelayBox(secret)
	withInitiation := join
	withResponse := ack
	withInitiation.Handshake = transporttest.Initiation(1, transport.Key{})
	withResponse.Handshake = transporttest.Response(1, 2, transport.Key{})
	for _, m := range []Message{join, ack, withInitiation, withResponse, fetch, chunk, bonded, report} {
		for _, size := range []int{-5, 0, 500, 5000} {
			p := client.Seal(m, size)
			if wire.Classify(p) != wire.Control || (size <= MaxSize && (len(p)%16 != 0 || len(p) > MaxSize)) || len(p) < size || (size > MaxSize && len(p) != size) {
				t.Errorf("asked for %d bytes, got %d of kind %d", size, len(p), wire.Classify(p))
			}
			if got, ok := relay.Open(p); !ok || !reflect.DeepEqual(got, m) {
				t.Errorf("got %+v, want %+v", got, m)
			}
		}
	}
}

func TestOnlyTheOriginalOpens(t *testing.T) {
	p := ClientBox(secret).Seal(join, 200)
	for name, box := range map[string]*Box{"its sender": ClientBox(secret), "another secret": RelayBox(transport.Secret{1}), "no secret": nil} {
		if _, ok := box.Open(bytes.Clone(p)); ok {
			t.Errorf("opened by %s", name)
		}
	}
	relay := RelayBox(secret)
	for i := range p {
		altered := bytes.Clone(p)
		altered[i] ^= 1
		if _, ok := relay.Open(altered); ok {
			t.Errorf("opened with byte %d changed", i)
		}
		if _, ok := relay.Open(bytes.Clone(p[:i])); ok {
			t.Errorf("opened when cut to %d bytes", i)
		}
	}
}

func TestRoomToGrow(t *testing.T) {
	longer := append(join.marshal(), 7, 7, 7)
	longer[30] += 3 // the payload's length
	longer[31] = version + 1
	if got, ok := unmarshal(longer); !ok || !reflect.DeepEqual(got, join) {
		t.Errorf("a later version's join: %+v, %v", got, ok)
	}
	longer[0] = 99
	if got, ok := unmarshal(longer); !ok || got.Kind != 99 {
		t.Errorf("an unknown kind: %+v, %v", got, ok)
	}
}

func TestVectorsInTheSpecification(t *testing.T) {
	doc, err := os.ReadFile("../../../docs/protocols.md")
	if err != nil {
		t.Fatal(err)
	}
	text := strings.Join(strings.Fields(string(doc)), "")
	nonce := [24]byte(counting(0x80, 24))
	for _, p := range [][]byte{
		ClientBox(secret).sealWith(nonce, join.marshal(), 0), RelayBox(secret).sealWith(nonce, ack.marshal(), 0),
		RelayBox(secret).sealWith(nonce, report.marshal(), 0),
	} {
		if !strings.Contains(text, hex.EncodeToString(p)) {
			t.Errorf("the specification lacks %x", p)
		}
	}
}

func FuzzUnmarshal(f *testing.F) {
	full := join
	full.Handshake = transporttest.Initiation(1, transport.Key{})
	for _, m := range []Message{join, ack, full, fetch, chunk, bonded, report, measuringJoin, measuringAck, pull, filler, leg, legAck, grant} {
		f.Add(m.marshal())
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		m, ok := unmarshal(b)
		if !ok || m.Kind < Join || m.Kind > Grant {
			return
		}
		if again, ok := unmarshal(m.marshal()); !ok || !reflect.DeepEqual(again, m) {
			t.Errorf("%+v became %+v", m, again)
		}
	})
}
