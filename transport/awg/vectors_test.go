package awg

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"os"
	"testing"

	"golang.org/x/crypto/chacha20"

	"github.com/wgmux/wgmux/internal/testkit/testenv"
	"github.com/wgmux/wgmux/internal/wg/wire"
	"github.com/wgmux/wgmux/transport"
)

// An exchange was recorded between amneziawg-go and wireguard-go, at a translator.
// amneziawg-go sent what goes in, and took what goes out.
type exchange struct {
	Name, Role string
	Config     map[string]string
	Client     hexBytes `json:"client_key"`
	Server     hexBytes `json:"server_key"`
	Packets    []struct {
		Way, What   string
		Wire, Plain hexBytes
	}
}

type hexBytes []byte

func (h *hexBytes) UnmarshalText(text []byte) (err error) {
	*h, err = hex.DecodeString(string(text))
	return err
}

func readExchanges(t testing.TB) (all []exchange) {
	testenv.Check(t, json.Unmarshal(testenv.Must(os.ReadFile("testdata/vectors.json")), &all))
	if len(all) == 0 {
		t.Fatal("no vectors")
	}
	return all
}

func (e exchange) options(t testing.TB) (o Options) {
	for key, value := range e.Config {
		if key != "ContentPaddingAddition" {
			testenv.Check(t, o.Set(key, value))
		}
	}
	return o
}

func (e exchange) codec(t testing.TB) *codec {
	client, server := ends(t, e.options(t), transport.Key(e.Server), transport.Key(e.Client))
	if e.Role == "client" {
		return client
	}
	return server
}

// ends returns both codecs of one flow.
func ends(t testing.TB, o Options, serverKey, clientKey transport.Key) (client, server *codec) {
	clientEnd, serverEnd, err := Codecs(o, serverKey, clientKey)
	testenv.Check(t, err)
	client = testenv.Must(clientEnd(nil)).(*codec)
	made := testenv.Must(serverEnd(nil))
	if keyed, ok := made.(keyedCodec); ok {
		keyed.SetClientKey(clientKey)
		return client, keyed.codec
	}
	return client, made.(*codec)
}

func apply(step func(*transport.Batch), packets ...[]byte) [][]byte {
	var b transport.Batch
	for _, p := range packets {
		b.Packets = append(b.Packets, bytes.Clone(p))
	}
	step(&b)
	return b.Packets
}

// inside returns the message in a datagram, without the codec's help.
func inside(o Options, datagram, plain []byte) []byte {
	message := bytes.Clone(datagram[o.S[plain[0]-1]:][:len(plain)])
	covered := message
	if wire.Kind(plain[0]) == wire.Data {
		covered = message[:16]
	}
	if o.HeaderProtectionKey != (transport.Secret{}) {
		testenv.Must(chacha20.NewUnauthenticatedCipher(o.HeaderProtectionKey[:], datagram[:12])).XORKeyStream(covered, covered)
	}
	return message
}

func TestVectors(t *testing.T) {
	for _, e := range readExchanges(t) {
		t.Run(e.Name, func(t *testing.T) {
			o := e.options(t)
			c := e.codec(t)
			for i, p := range e.Packets {
				if p.Way == "in" {
					if got := bytes.Join(apply(c.Decode, p.Wire), nil); !bytes.Equal(got, p.Plain) {
						t.Fatalf("packet %d, %s: decoded to\n%x, want\n%x", i, p.What, got, p.Plain)
					}
					continue
				}
				want := inside(o, p.Wire, p.Plain)
				words := &c.shapes[p.Plain[0]].words
				whole := *words
				*words = Range{word(want), word(want)} // the vector's own draw
				sent := apply(c.Encode, p.Plain)
				*words = whole
				datagram := sent[len(sent)-1]
				if got := inside(o, datagram, p.Plain); !bytes.Equal(got, want) {
					t.Fatalf("packet %d, %s: encoded to\n%x, want\n%x", i, p.What, got, want)
				}
				mayTrail := o.RandomTrailers && wire.Kind(p.Plain[0]) != wire.Data
				if !mayTrail && len(datagram) != len(p.Wire) {
					t.Errorf("packet %d, %s: %d bytes, want %d", i, p.What, len(datagram), len(p.Wire))
				}
			}
		})
	}
}

func FuzzDecode(f *testing.F) {
	all := readExchanges(f)
	for i, e := range all {
		for _, p := range e.Packets {
			f.Add(uint8(i), []byte(p.Wire))
		}
	}
	f.Fuzz(func(t *testing.T, choice uint8, datagram []byte) {
		for _, p := range apply(all[int(choice)%len(all)].codec(t).Decode, datagram) {
			if wire.Classify(p) == wire.Junk || len(p) > len(datagram) {
				t.Errorf("decoded to %x", p)
			}
		}
	})
}
