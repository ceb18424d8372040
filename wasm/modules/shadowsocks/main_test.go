package main

import (
	"bytes"
	"strings"
	"testing"

	"github.com/wgmux/wgmux/wasm/guest"
)

const config = "method=aes-256-gcm&password=p"

func TestTargets(t *testing.T) {
	for target, overhead := range map[string]int{
		"10.0.0.1:1": 55, "[::ffff:10.0.0.1]:1": 55, "[::1]:1": 67, "a:1": 67, strings.Repeat("a", maxName) + ":1": 240,
		"a": 0, ":1": 0, "a:0": 0, "a:65536": 0, "::1:1": 0, "[fe80::1%25x]:1": 0, strings.Repeat("a", maxName+1) + ":1": 0,
	} {
		client, _, err := guest.Simulate(setup, config+"&target="+target)
		if (err != nil) != (overhead == 0) || (err == nil && client.Overhead != overhead) {
			t.Errorf("%.20s: got %v and error %v, want overhead %d", target, client, err, overhead)
		}
	}
}

func TestSaltsNeverRepeat(t *testing.T) {
	client, _, _ := guest.Simulate(setup, config)
	seen := map[string]bool{}
	for range 1000 {
		seen[string(client.Encode(nil).Sent[0][:32])] = true
	}
	if len(seen) != 1000 {
		t.Errorf("%d salts for 1000 datagrams", len(seen))
	}
}

// FuzzDecode takes its input as a datagram, and as what a client with the
// password puts in place of a target.
func FuzzDecode(f *testing.F) {
	f.Add([]byte{hostName, 1, 'a', 0, 1, 'x'})
	f.Add([]byte{hostIPv6, 0})
	f.Fuzz(func(t *testing.T, input []byte) {
		client, relay, _ := guest.Simulate(func(c *guest.Config) (guest.Transport, error) {
			transport, err := setup(c)
			base := transport.Open(nil).(*codec)
			base.target = input
			transport.Open = func(*guest.Flow) guest.Codec { return base }
			return transport, err
		}, config)
		if len(relay.Decode(input).Delivered) > 0 {
			t.Error("a datagram was accepted without the password")
		}
		for _, p := range relay.Decode(client.Encode(nil).Sent...).Delivered {
			if len(p) >= len(input) || !bytes.HasSuffix(input, p) {
				t.Errorf("delivered %x", p)
			}
		}
	})
}
