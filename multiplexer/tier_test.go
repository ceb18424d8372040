package multiplexer_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/wgmux/wgmux/multiplexer"
)

func cappedInBothModes(t *testing.T, f func(w *world)) {
	for name, mode := range bondModes {
		t.Run(name, func(t *testing.T) {
			simulateSeed(t, 1, 2, secret, func(w *world, _ *rand.Rand) {
				w.options.Mode = mode
				w.legs = 2 * chainLegs
				w.ports[0].SetFate(cutter{packets: 25}.fate())
				f(w)
			})
		})
	}
}

func (w *world) showsAChain() bool {
	return slices.ContainsFunc(w.status().Candidates, func(c multiplexer.CandidateStatus) bool { return c.Chained })
}

func TestABondOfCappedPathsChainsThem(t *testing.T) {
	cappedInBothModes(t, func(w *world) {
		w.ports[1].SetFate(cutter{packets: 25}.fate())
		w.start()
		w.stream(w.client, ping)
		time.Sleep(10 * second)
		w.expectSteady(4 * second)
		w.expectBond("ab")
		if !w.showsAChain() {
			w.t.Errorf("no chain in %+v", w.status())
		}
	})
}

func TestACappedPathStandsByInABond(t *testing.T) {
	cappedInBothModes(t, func(w *world) {
		w.start()
		w.stream(w.client, ping)
		time.Sleep(10 * second)
		w.expectSteady(10 * second)
		if a := w.status().Candidates[0]; a.State != multiplexer.Standby || w.showsAChain() {
			w.t.Errorf("the capped one is %+v", a)
		}
		w.ports[1].SetFate(blocked)
		time.Sleep(3 * second)
		w.expectSteady(2 * second)
		w.expectBond("a")
		w.ports[1].SetFate(healthy)
		w.await("b", 40*second)
	})
}
