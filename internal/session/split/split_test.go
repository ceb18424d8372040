package split

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/wgmux/wgmux/internal/testkit/testenv"
	"github.com/wgmux/wgmux/internal/wg/wire"
	"github.com/wgmux/wgmux/transport/transporttest"
)

// A wiretap keeps copies of what is sent.
type wiretap struct{ packets [][]byte }

func (w *wiretap) Send(packets [][]byte) error {
	for _, p := range packets {
		w.packets = append(w.packets, bytes.Clone(p))
	}
	return nil
}

func data(counter uint64, size int) []byte {
	p := transporttest.Data(7, counter, size)
	for i := wire.HeaderSize; i < size; i++ {
		p[i] = byte(i) + byte(counter)
	}
	return p
}

func piecesOf(t *testing.T, limit int, packet []byte) [][]byte {
	t.Helper()
	var tap wiretap
	testenv.Check(t, Send(&tap, [][]byte{bytes.Clone(packet)}, limit))
	return tap.packets
}

func TestEverySizeFitsAndComesBackWhole(t *testing.T) {
	var j Joiner
	for _, limit := range []int{MinLimit, 1168, 1371} {
		for size := wire.KeepaliveSize; size <= 1532; size++ {
			packet := data(uint64(size), size)
			pieces := piecesOf(t, limit, packet)
			for _, p := range pieces {
				if len(p) > limit || wire.Classify(p) != wire.Data || wire.IsPiece(p) != (size > limit) {
					t.Fatalf("%d bytes under a limit of %d gave %d: %.16x", size, limit, len(p), p)
				}
			}
			if got := j.Join(pieces); len(got) != 1 || !bytes.Equal(got[0], packet) {
				t.Fatalf("%d bytes under a limit of %d came back as %d other packets", size, limit, len(got))
			}
		}
	}
}

func TestWhatIsNotSplit(t *testing.T) {
	for name, test := range map[string]struct{ limit, size int }{
		"no limit": {0, 1452}, "a limit too low to heed": {MinLimit - 1, 1452}, "too large for two pieces": {1200, 3000},
	} {
		packet := data(1, test.size)
		if got := piecesOf(t, test.limit, packet); len(got) != 1 || !bytes.Equal(got[0], packet) {
			t.Errorf("%s: it was changed", name)
		}
	}
}

func TestLossAndReorderingMixNothingUp(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	var j Joiner
	for round := range uint64(500) {
		var arriving, want [][]byte
		for counter := 2 * round; counter < 2*round+2; counter++ {
			packet := data(counter, 1452)
			pieces := piecesOf(t, 1200, packet)
			if random.IntN(4) == 0 {
				arriving = append(arriving, pieces[random.IntN(2)])
				continue
			}
			arriving = append(arriving, pieces...)
			want = append(want, packet)
		}
		random.Shuffle(len(arriving), func(a, b int) { arriving[a], arriving[b] = arriving[b], arriving[a] })
		got := j.Join(arriving)
		slices.SortFunc(got, bytes.Compare)
		if !slices.EqualFunc(got, want, bytes.Equal) {
			t.Fatalf("round %d: got %d packets, want %d others", round, len(got), len(want))
		}
	}
}

func FuzzJoin(f *testing.F) {
	f.Add(uint16(1168), uint16(300), []byte{0x40, 0x60, 0x41, 0x00})
	f.Fuzz(func(t *testing.T, size, step uint16, marks []byte) {
		var j Joiner
		for _, mark := range marks {
			size += step
			p := data(uint64(mark&7), wire.KeepaliveSize+int(size)%(2*maxPiece))
			p[markAt] = mark &^ 7
			for _, whole := range j.Join([][]byte{p}) {
				if wire.IsPiece(whole) || len(whole) > 2*maxPiece+wire.KeepaliveSize {
					t.Fatalf("a piece, or %d bytes, came out", len(whole))
				}
			}
			if len(j.waiting) > maxWaiting {
				t.Fatalf("%d pieces wait", len(j.waiting))
			}
		}
	})
}
