package cover

import (
	"bytes"
	"encoding/hex"
	"testing"
	"time"

	"github.com/wgmux/wgmux/internal/carrier/seen"
)

func TestEachHelloGetsInOnceAndOnlyInTime(t *testing.T) {
	start := time.Now()
	now := start.Add(time.Hour)
	f := freshness{since: start}
	for i, c := range []struct {
		id        byte
		made, now time.Time
		want      bool
	}{
		{1, now, now, true},
		{1, now, now.Add(time.Minute), false},
		{2, now.Add(-maxSkew), now, true},
		{3, now.Add(maxSkew), now, true},
		{4, now.Add(-maxSkew - time.Second), now, false},
		{5, now.Add(maxSkew + time.Second), now, false},
		{6, start.Add(-time.Second), start, false}, // from before a restart
	} {
		if got := f.take(seen.ID{c.id}, c.made, c.now); got != c.want {
			t.Errorf("case %d: got %v", i, got)
		}
	}
}

const token = "abcdefghijklmnopqrstuvwxyz"

func sample() []byte {
	hello := bytes.Repeat([]byte{7}, proofEnd+20)
	hello[randomEnd] = proofSize
	copy(hello[proofAt:], Prove(hello, token, time.UnixMilli(1_800_000_000_000)))
	return hello
}

// The value is from Python's cryptography package, by the steps in docs/protocols.md.
func TestTheProofIsAsSpecified(t *testing.T) {
	if got := hex.EncodeToString(sample()[proofAt:proofEnd]); got != "2c53e5154b5c9b545e0af56469fe38140da97a0157878ead1a0d55828d8c46bb" {
		t.Errorf("got %s", got)
	}
}

func FuzzOnlyTheProvenHelloOpens(f *testing.F) {
	f.Add(sample())
	for i := range sample() {
		changed := sample()
		changed[i] ^= 1
		f.Add(changed)
	}
	f.Fuzz(func(t *testing.T, hello []byte) {
		if _, ok := open(hello, token); ok != bytes.Equal(hello, sample()) {
			t.Errorf("opened: %v", ok)
		}
		if read, _ := readRecord(bytes.NewReader(hello)); !bytes.HasPrefix(hello, read) {
			t.Error("the site would get other bytes")
		}
	})
}
