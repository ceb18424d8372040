package veil

import (
	"bytes"
	"encoding/hex"
	"os"
	"strings"
	"testing"

	"github.com/wgmux/wgmux/transport"
)

// readVectors returns the fields of each block of vectors in the specification.
func readVectors(t *testing.T) (blocks []map[string][]byte) {
	doc, err := os.ReadFile("../../docs/protocols.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, block := range strings.Split(string(doc), "```vectors")[1:] {
		block, _, _ = strings.Cut(block, "```")
		fields := map[string][]byte{}
		name := ""
		for line := range strings.Lines(strings.TrimSpace(block)) {
			if label, value, ok := strings.Cut(line, ":"); ok {
				name = label
				line = value
			}
			if fields[name], err = hex.AppendDecode(fields[name], []byte(strings.TrimSpace(line))); err != nil {
				t.Fatalf("%s: %v", name, err)
			}
		}
		blocks = append(blocks, fields)
	}
	if len(blocks) < 5 {
		t.Fatalf("found only %d blocks of vectors", len(blocks))
	}
	return blocks
}

func TestSpecifiedVectors(t *testing.T) {
	blocks := readVectors(t)
	secret := transport.Secret(blocks[0]["secret"])
	for _, purpose := range []string{"up header", "up seal", "down header", "down seal"} {
		if key := deriveKey(secret, purpose); !bytes.Equal(key, blocks[0][purpose]) {
			t.Errorf("the %s key is %x", purpose, key)
		}
	}
	for i, v := range blocks[1:] {
		message := v["up"]
		sender, receiver := ends(t, secret)
		if message == nil {
			message = v["down"]
			sender, receiver = receiver, sender
		}
		if got := receiver.decodeOne(v["datagram"]); !bytes.Equal(got, message) {
			t.Errorf("vector %d decodes to %x", i, got)
		}

		var got []byte
		if padding := int(v["header"][1]); v["header"][0] == formData {
			got = append(bytes.Clone(message), v["random"]...)
			sender.maskData(got, padding)
		} else {
			got = bytes.Repeat([]byte{0xff}, len(message)+sealOverhead+padding)
			copy(got[2:], v["random"])
			sender.seal(got, message)
		}
		if !bytes.Equal(got, v["datagram"]) {
			t.Errorf("vector %d encodes to %x", i, got)
		}
		sender.encoder.keys.header.Decrypt(got, got)
		if !bytes.Equal(got[:headerSize], v["header"]) {
			t.Errorf("vector %d has the header %x", i, got[:headerSize])
		}
	}
}
