package multiplexer_test

import (
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"time"
)

func (w *world) expectMTU(want int) {
	w.t.Helper()
	if s := w.status(); s.MTU != want || s.Candidates[0].Quality.MTU != want || !s.Splits || s.Narrow != (want < 1420) {
		w.t.Errorf("want an MTU of %d: %+v", want, s)
	}
}

func TestFullSizePacketsCrossANarrowPath(t *testing.T) {
	for _, test := range []struct {
		narrow line
		mtu    int
	}{
		{line{mtu: 1492}, 1420},
		{line{mtu: 1400}, 1328},
		{line{mtu: 1400, upOnly: true}, 1328},
		{line{mtu: 1400, downOnly: true}, 1328},
		{line{mtu: 1280, loss: 0.05}, 1216},
	} {
		for _, payload := range []byte{bulkDown, bulkUp} {
			t.Run(fmt.Sprint(test.narrow, payload), func(t *testing.T) {
				simulateSeed(t, 1, 2, secret, func(w *world, _ *rand.Rand) {
					var told atomic.Int64
					w.options.OnMTU = func(mtu int) { told.Store(int64(mtu)) }
					test.narrow.delay = 20 * ms
					w.setAll(test.narrow.fate(1))
					w.start()
					w.stream(w.client, ping)
					w.stream(map[byte]*model{bulkDown: w.server, bulkUp: w.client}[payload], payload)
					time.Sleep(2 * second)
					w.expectSilenceUnder(200*ms, payload, 13*second)
					w.expectMTU(test.mtu)
					if w.expect("a", 1); told.Load() != int64(test.mtu) {
						t.Errorf("OnMTU last heard %d", told.Load())
					}
				})
			})
		}
	}
}

func TestTheMTUIsFoundAgain(t *testing.T) {
	for _, payload := range []byte{bulkDown, bulkUp} {
		simulateSeed(t, 1, 2, secret, func(w *world, _ *rand.Rand) {
			w.connect()()
			w.stream(map[byte]*model{bulkDown: w.server, bulkUp: w.client}[payload], payload)
			time.Sleep(10 * second)
			w.expectMTU(1420)
			w.setAll(line{delay: 10 * ms, mtu: 1300}.fate(1))
			w.expectSilenceUnder(4*second, payload, 10*second)
			w.expectMTU(1232)
			w.setAll(healthy)
			w.expectSilenceUnder(21*ms, payload, 90*second)
			w.expectMTU(1420)
			w.expect("a", 1)
		})
	}
}

func TestLossIsNotTakenForANarrowPath(t *testing.T) {
	for seed := range seeds(20) {
		simulateSeed(t, seed, 1, secret, func(w *world, _ *rand.Rand) {
			w.setAll(line{delay: 10 * ms, loss: 0.2}.fate(seed))
			w.start()
			w.stream(w.client, ping)
			time.Sleep(30 * second)
			w.expectMTU(1420)
		})
	}
}

func TestTheNextPathRecoversFromTheSmallestMTU(t *testing.T) {
	simulateSeed(t, 1, 2, secret, func(w *world, _ *rand.Rand) {
		w.setAll(line{delay: 10 * ms, mtu: 1198}.fate(1))
		w.connect()
		time.Sleep(10 * second)
		w.ports[0].SetFate(blocked)
		w.await("b", 5*second)
		time.Sleep(5 * second)
		w.ports[1].SetFate(healthy)
		time.Sleep(30 * second)
		if mtu := w.status().MTU; mtu != 1420 {
			t.Errorf("the MTU is still %d", mtu)
		}
	})
}
