package netwatch

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/wgmux/wgmux/internal/host/uplink"
)

func TestBurstsAreGathered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		broken := errors.New("broken")
		events := func(_ context.Context, poke func()) error {
			for _, pause := range []time.Duration{0, 5, 5, 5, 85, 15, 15} {
				time.Sleep(pause * time.Millisecond)
				poke()
			}
			time.Sleep(time.Hour)
			return broken
		}
		start := time.Now()
		var calls []int64
		err := gather(t.Context(), []source{events}, func() { calls = append(calls, time.Since(start).Milliseconds()) })
		if want := []int64{20, 120, 150}; !slices.Equal(calls, want) || !errors.Is(err, broken) {
			t.Errorf("got calls at %v ms and %v, want %v and %v", calls, err, want, broken)
		}
	})
}

func TestWatchEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if err := Watch(ctx, func() {}); err != nil || ctx.Err() == nil {
		t.Errorf("Watch returned %v while the context said %v", err, ctx.Err())
	}
}

func TestOnlyDifferencesCount(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var name atomic.Value
		name.Store("wifi")
		list := func() ([]uplink.Adapter, error) { return []uplink.Adapter{{Name: name.Load().(string)}}, nil }
		events := func(_ context.Context, poke func()) error {
			for _, next := range []string{"wifi", "cable", "cable", "wifi"} {
				name.Store(next)
				poke()
				time.Sleep(time.Second)
			}
			return io.EOF
		}
		var seen []string
		err := differences(events, list)(t.Context(), func() { seen = append(seen, name.Load().(string)) })
		if !slices.Equal(seen, []string{"cable", "wifi"}) || !errors.Is(err, io.EOF) {
			t.Errorf("got %v and %v", seen, err)
		}
	})
}
