package multiplexer_test

import (
	"math/rand/v2"
	"sync"
	"time"

	"github.com/wgmux/wgmux/transport/transporttest"
)

// kbit is a kilobit a second, in bytes a second.
const kbit = 125.0

// A line is what a network does to the paths that share it. Zero means no limit.
type line struct {
	delay    time.Duration
	rate     float64
	queue    time.Duration // for the rate; none makes it a policer
	loss     float64
	mtu      int
	upOnly   bool // all but the delay
	downOnly bool
}

// fate returns a new instance of l, with a queue of its own in each direction.
func (l line) fate(seed uint64) transporttest.Fate {
	const headers, bucket = 28, 4500
	var mu sync.Mutex
	random := rand.New(rand.NewPCG(seed, 2))
	free := map[bool]time.Time{}
	return func(_ int, up bool, packet []byte) (time.Duration, bool) {
		mu.Lock()
		defer mu.Unlock()
		size := len(packet) + headers
		switch {
		case (up && l.downOnly) || (!up && l.upOnly):
			return l.delay, true
		case (l.mtu > 0 && size > l.mtu) || random.Float64() < l.loss:
			return 0, false
		case l.rate == 0:
			return l.delay, true
		}
		cost := func(bytes int) time.Duration { return time.Duration(float64(bytes) / l.rate * float64(second)) }
		wait := max(time.Until(free[up]), 0) + cost(size)
		if wait > l.queue+cost(bucket) {
			return 0, false
		}
		free[up] = time.Now().Add(wait)
		return l.delay + wait, true
	}
}

// then puts one fate behind another.
func then(first, next transporttest.Fate) transporttest.Fate {
	return func(path int, up bool, packet []byte) (time.Duration, bool) {
		delay, arrives := first(path, up, packet)
		if !arrives {
			return 0, false
		}
		more, arrives := next(path, up, packet)
		return delay + more, arrives
	}
}

// await fails unless the tunnel is on that candidate within the limit.
func (w *world) await(selected string, limit time.Duration) {
	w.t.Helper()
	start := time.Now()
	for w.status().Selected != selected {
		if time.Since(start) > limit {
			w.t.Fatalf("not on %q after %v: %+v", selected, limit, w.status())
		}
		time.Sleep(100 * ms)
	}
	w.t.Logf("on %q after %v: %s", selected, time.Since(start), w.status().Reason)
}

// slowPing pings once a second.
func (w *world) slowPing() {
	go func() {
		for sleep(w.t.Context(), second) {
			w.usher.wait("slow ping")
			w.client.send(ping)
		}
	}()
}

// bytesOn counts what is sent under a fate, both ways.
type bytesOn struct {
	mu            sync.Mutex
	data, control int
}

func (b *bytesOn) count(_ int, _ bool, packet []byte) (time.Duration, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if packet[15]&0x80 != 0 {
		b.control += len(packet)
	} else {
		b.data += len(packet)
	}
	return 0, true
}
