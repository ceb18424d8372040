package multiplexer_test

import (
	"context"
	"encoding/binary"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/wgmux/wgmux/internal/session/control"
	"github.com/wgmux/wgmux/internal/wg/wire"
	"github.com/wgmux/wgmux/multiplexer"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/transporttest"
)

// A tappedPath passes on the relay's first report, and a way to follow it with whole batches.
type tappedPath struct {
	transport.ObfuscatedTransport
	taps chan<- tap
}

type tap struct {
	report  control.Message
	deliver func([][]byte)
}

func (p tappedPath) Receive(deliver func([][]byte)) error {
	var mu sync.Mutex
	inTurn := func(packets [][]byte) {
		mu.Lock()
		defer mu.Unlock()
		deliver(packets)
	}
	return p.ObfuscatedTransport.Receive(func(packets [][]byte) {
		if m, ok := control.ClientBox(secret).Open(slices.Clone(packets[0])); ok && m.Kind == control.Report && p.taps != nil {
			p.taps <- tap{m, inTurn}
			p.taps = nil
		}
		inTurn(packets)
	})
}

func TestAReportDoesNotOvertakeTheDataInItsBatch(t *testing.T) {
	const index = 9999
	simulate(t, 2, secret, func(w *world) {
		w.options.Mode = multiplexer.Aggregate
		taps := make(chan tap, 2)
		for i, c := range w.candidates {
			w.candidates[i].Dial = func(ctx context.Context, d transport.Dialer) (transport.ObfuscatedTransport, error) {
				inner, err := c.Dial(ctx, d)
				return tappedPath{inner, taps}, err
			}
		}
		m, err := multiplexer.New(w.candidates, w.options)
		if err != nil {
			t.Fatal(err)
		}
		w.mux.Store(m)
		var got []uint64
		go func() {
			_ = m.Receive(func(packets [][]byte) {
				for _, p := range packets {
					if wire.Receiver(p) == index {
						got = append(got, binary.LittleEndian.Uint64(p[8:]))
					}
				}
				modelFlow{model: w.client}.Deliver(packets)
			})
		}()
		stop := w.stream(w.client, ping)
		a, b := <-taps, <-taps
		stop()
		time.Sleep(2 * second)

		report := func(on tap, next uint64) []byte {
			on.report.Seq = 1000 + next
			on.report.Progress = control.Progress{
				InUse: []uint32{a.report.Path, b.report.Path}, Hold: 100 * ms, Next: control.Position{Index: index, Counter: next},
			}
			return control.RelayBox(secret).Seal(on.report, 0)
		}
		a.deliver([][]byte{report(a, 0)})
		b.deliver([][]byte{report(b, 2), transporttest.Data(index, 2, 64)})
		a.deliver([][]byte{transporttest.Data(index, 0, 64), report(a, 3)})
		if !slices.Equal(got, []uint64{0, 2}) {
			t.Errorf("got %v, though both paths have passed the gap", got)
		}
	})
}
