package quic

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/wgmux/wgmux/internal/testkit/testenv"
)

func split(s *splitter, p []byte, room int) (datagrams [][]byte) {
	s.split(p, make([]byte, room), func(d []byte) bool {
		datagrams = append(datagrams, bytes.Clone(d))
		return true
	})
	return datagrams
}

func TestFragmentBytes(t *testing.T) {
	s := &splitter{prefix: []byte{7}, nextID: 0x0101}
	got := append(split(s, []byte("abcdefgh"), 10), split(s, []byte("abcdefghi"), 10)...)
	want := []string{"\x07\x00abcdefgh", "\x07\x01\x01\x02\x01\x03abc", "\x07\x01\x01\x02\x02\x03def", "\x07\x01\x01\x02\x03\x03ghi"}
	if !slices.EqualFunc(got, want, func(a []byte, b string) bool { return string(a) == b }) {
		t.Errorf("got %q", got)
	}
	if got := split(s, make([]byte, 4*maxFragments+1), 10); got != nil {
		t.Errorf("a packet that needs too many fragments made %d", len(got))
	}
}

func TestShuffledFragmentsJoin(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source := rand.NewChaCha8([32]byte{})
		random := rand.New(source)
		s := &splitter{nextID: 0xff00}
		j := new(joiner)
		for range 200 {
			var want, got, datagrams [][]byte
			room := 300 + random.IntN(1200)
			for range 3 {
				p := make([]byte, 1+random.IntN(maxPacketSize)>>random.IntN(8))
				testenv.Must(source.Read(p))
				want = append(want, p)
				datagrams = append(datagrams, split(s, p, room)...)
			}
			random.Shuffle(len(datagrams), func(a, b int) { datagrams[a], datagrams[b] = datagrams[b], datagrams[a] })
			for _, d := range datagrams {
				if len(d) > room {
					t.Fatalf("%d bytes in room for %d", len(d), room)
				}
				if p := j.join(d); p != nil {
					got = append(got, p)
				}
			}
			slices.SortFunc(want, bytes.Compare)
			slices.SortFunc(got, bytes.Compare)
			if !slices.EqualFunc(got, want, bytes.Equal) || j.held != 0 {
				t.Fatalf("got %d packets, and %d bytes are left", len(got), j.held)
			}
		}
	})
}

func TestOldFragmentsAreForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var j joiner
		j.add(1, 1, 2, []byte("old"))
		time.Sleep(maxPartialAge + 1)
		j.add(1, 2, 2, []byte("b"))
		j.add(1, 2, 2, []byte("repeat"))
		if got := j.add(1, 1, 2, []byte("a")); string(got) != "ab" {
			t.Errorf("got %q", got)
		}
	})
}

// FuzzJoin reads its input as 5-byte headers, each followed by a size.
func FuzzJoin(f *testing.F) {
	f.Add([]byte{1, 0, 1, 1, 2, 9, 1, 0, 1, 2, 2, 9, 1, 0, 2, 0, 2, 9, 1, 0, 2, 3, 2, 9, 1, 0, 2, 1, 1, 9, 0xc0, 0, 0, 0, 0, 0})
	var many, large, long []byte
	for i := range byte(200) {
		many = append(many, 1, 0, i, 1, 2, 1)
		large = append(large, 1, 0, i, 1, 2, 255)
		long = append(long, 1, 0, 0, i+1, 200, 255)
	}
	f.Add(many)
	f.Add(large)
	f.Add(long)
	f.Fuzz(func(t *testing.T, input []byte) {
		var j joiner
		j.join(input)
		for record := range slices.Chunk(input[:len(input)/6*6], 6) {
			packet := j.join(slices.Concat(record[:5], make([]byte, 32*int(record[5]))))
			held := 0
			for _, p := range j.partial {
				for _, part := range p.parts {
					held += len(part)
				}
			}
			if len(packet) > maxPacketSize || len(j.partial) > maxPartial || held > maxHeld || held != j.held {
				t.Fatalf("a packet of %d, with %d bytes in %d partial ones, counted as %d", len(packet), held, len(j.partial), j.held)
			}
		}
	})
}
