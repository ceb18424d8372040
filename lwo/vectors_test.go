package lwo

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"os"
	"testing"

	"github.com/wgmux/wgmux/internal/wg/wire"
	"github.com/wgmux/wgmux/transport"
)

// A vector is an output of Mullvad's implementation.
type vector struct {
	Version          int
	Verdict          string
	Key, Plain, Wire hexBytes
}

type hexBytes []byte

func (h *hexBytes) UnmarshalText(text []byte) (err error) {
	*h, err = hex.AppendDecode(nil, text)
	return err
}

func readVectors(t testing.TB) []vector {
	file, err := os.ReadFile("testdata/vectors.json")
	if err != nil {
		t.Fatal(err)
	}
	var vectors []vector
	if err := json.Unmarshal(file, &vectors); err != nil || len(vectors) == 0 {
		t.Fatalf("read %d vectors: %v", len(vectors), err)
	}
	return vectors
}

func TestVectors(t *testing.T) {
	for i, v := range readVectors(t) {
		t.Run(fmt.Sprintf("%d/v%d/%s", i, v.Version, v.Verdict), func(t *testing.T) {
			key := transport.Key(v.Key)
			client, server := ends(v.Version, key, key)

			var want [][]byte
			if v.Verdict != "invalid" {
				want = [][]byte{v.Plain}
			}
			expect(t, "the client decodes", apply(client.Decode, v.Wire), want)
			if v.Verdict == "plain" && wire.Classify(v.Plain) != wire.Cookie {
				want = nil
			}
			expect(t, "the server decodes", apply(server.Decode, v.Wire), want)

			if want != nil {
				checkEncoding(t, client, v)
				checkEncoding(t, server, v)
			}
		})
	}
}

// checkEncoding encodes until chance picks the vector's length.
func checkEncoding(t *testing.T, c transport.Codec, v vector) {
	got := apply(c.Encode, v.Plain)[0]
	if padded := len(got) > len(v.Plain); padded && len(v.Wire) == len(v.Plain) {
		// A receiver accepts no padding, but a sender never chooses it.
		got = bytes.Clone(v.Plain)
		c.(*v2Codec).xor(got, len(got))
	}
	for try := 0; len(got) != len(v.Wire); try++ {
		if try == 20_000 { // (255/256)^20000 is 10^-34
			t.Fatalf("never encoded to %d bytes", len(v.Wire))
		}
		got = apply(c.Encode, v.Plain)[0]
	}
	if v.Version == 1 {
		got[1] = got[1]&0x80 | v.Wire[1]&0x7f
	}
	if n := len(v.Plain); !bytes.Equal(got[:n], v.Wire[:n]) {
		t.Errorf("encoded to\n%x, want\n%x", got[:n], v.Wire[:n])
	}
}
