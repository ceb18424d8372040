package multiplexer_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"strings"
	"testing"
	"time"
)

func randomBytes(n int) []byte {
	b := make([]byte, n)
	rand.Read(b)
	return b
}

func (w *world) fetch(want []byte, within time.Duration) {
	w.t.Helper()
	ctx, cancel := context.WithTimeout(w.t.Context(), within)
	defer cancel()
	start := time.Now()
	got, err := w.mux.Load().Fetch(ctx, sha256.Sum256(want), len(want))
	if w.t.Logf("fetched in %v", time.Since(start)); err != nil || !bytes.Equal(got, want) {
		w.t.Errorf("got %d bytes, want %d: %v", len(got), len(want), err)
	}
}

func TestCatalogueChanges(t *testing.T) {
	simulate(t, 1, secret, func(w *world) {
		digests := make(chan [32]byte, 9)
		w.options.OnCatalogue = func(digest [32]byte) { digests <- digest }
		w.connect()
		if got := <-digests; got != [32]byte{} {
			t.Errorf("with nothing published: %x", got)
		}
		for _, size := range []int{1, 1000, 1001} {
			catalogue := randomBytes(size)
			if w.relay.Publish(catalogue); <-digests != sha256.Sum256(catalogue) {
				t.Error("wrong digest")
			}
			w.fetch(catalogue, second)
		}
	})
}

func TestFetchSurvivesLossAndAMove(t *testing.T) {
	simulate(t, 2, secret, func(w *world) {
		module := randomBytes(2 << 20)
		w.relay.Publish([]byte{1}, module)
		w.setAll(lossy(3))
		w.start()
		w.client.send(oneWay) // the transfer is the only traffic
		time.AfterFunc(2*second, func() { w.ports[0].SetFate(blocked); w.ports[1].SetFate(lossy(4)) })
		w.fetch(module, 20*second)
		if got := w.status().Selected; got != "b" {
			t.Errorf("ended on %q", got)
		}
	})
}

func TestFetchKeepsTheQueueShort(t *testing.T) {
	simulate(t, 1, secret, func(w *world) {
		module := randomBytes(500_000)
		w.relay.Publish([]byte{1}, module)
		w.setAll(bottleneck())
		w.connect()
		time.AfterFunc(8*second, func() {
			if rtt := w.status().RoundTrip; rtt > 100*ms {
				t.Errorf("the round trip grew to %v", rtt)
			}
		})
		w.fetch(module, 20*second)
		w.expect("a", 1)
	})
}

func TestFetchFailures(t *testing.T) {
	simulate(t, 1, secret, func(w *world) {
		item := randomBytes(5000)
		digest := sha256.Sum256(item)
		w.relay.Publish(item)
		w.connect()
		m := w.mux.Load()
		expect := func(digest [32]byte, limit int, want string) {
			t.Helper()
			if _, err := m.Fetch(w.t.Context(), digest, limit); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		}
		expect(digest, 4999, "the limit is 4999")
		expect([32]byte{1}, 5000, "no longer has it")
		item[0]++
		expect(digest, 5000, "does not match")

		w.setAll(blocked)
		ctx, cancel := context.WithTimeout(w.t.Context(), time.Minute)
		defer cancel()
		if _, err := m.Fetch(ctx, digest, 5000); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("with no path: %v", err)
		}
	})
}
