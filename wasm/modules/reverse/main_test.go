package main

import (
	"bytes"
	"crypto/rand"
	"slices"
	"testing"

	"github.com/wgmux/wgmux/wasm/guest"
)

func TestEveryLength(t *testing.T) {
	client, _, err := guest.Simulate(setup, "")
	if err != nil {
		t.Fatal(err)
	}
	for n := range 100 {
		packet := make([]byte, n)
		rand.Read(packet)
		got := client.Encode(packet).Sent[0]
		slices.Reverse(packet)
		if !bytes.Equal(got, packet) {
			t.Errorf("got %x, want %x", got, packet)
		}
	}
}
