package multiplexer_test

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"testing"
	"testing/cryptotest"
	"testing/synctest"
	"time"

	"github.com/wgmux/wgmux/internal/testkit/testenv"
	"github.com/wgmux/wgmux/multiplexer"
	"github.com/wgmux/wgmux/transport"
)

// simulateSeed is simulate, but the same seed always gives the same run. It
// seeds every generator, and orders what happens at the same instant.
func simulateSeed(t *testing.T, seed uint64, n int, s transport.Secret, f func(*world, *rand.Rand)) {
	t.Helper()
	cryptotest.SetGlobalRandom(t, seed)
	// One goroutine runs at a time, and little of what it makes lives on. These save a third.
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	defer debug.SetGCPercent(debug.SetGCPercent(400))
	synctest.Test(t, func(t *testing.T) {
		u := &usher{arrived: make(chan struct{}, 1), waiting: map[string]chan struct{}{}}
		ctx, stop := context.WithCancel(context.Background())
		t.Cleanup(stop)
		go u.run(ctx)
		runWorld(t, n, s, u, func(w *world) { f(w, rand.New(rand.NewPCG(seed, 1))) })
	})
}

// seeds returns n, or fewer under the race detector, which makes each slow.
func seeds(n uint64) uint64 {
	if testenv.Race {
		return (n + 19) / 20
	}
	return n
}

// steady returns d, a time in which nothing may change, or a tenth of it under the race detector.
func steady(d time.Duration) time.Duration {
	if testenv.Race {
		return d / 10
	}
	return d
}

// An usher lets goroutines that wake at the same instant run one after another,
// by name. Package synctest would shuffle them. A nil usher holds nobody up.
type usher struct {
	arrived chan struct{}

	mu      sync.Mutex
	waiting map[string]chan struct{} // nil once it has stopped
}

func (u *usher) wait(name string) {
	if u == nil {
		return
	}
	turn := make(chan struct{})
	u.mu.Lock()
	if u.waiting == nil {
		u.mu.Unlock()
		return
	}
	for u.waiting[name] != nil {
		name += "'"
	}
	u.waiting[name] = turn
	u.mu.Unlock()
	select {
	case u.arrived <- struct{}{}:
	default:
	}
	<-turn
}

// settle returns once all else that happens at this instant has.
func (u *usher) settle() {
	if u == nil {
		synctest.Wait()
	}
	u.wait("~")
}

func (u *usher) run(ctx context.Context) {
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-u.arrived:
		}
		synctest.Wait()
		for u.admitNext() {
			synctest.Wait()
		}
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, turn := range u.waiting {
		close(turn)
	}
	u.waiting = nil
}

func (u *usher) admitNext() bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	if len(u.waiting) == 0 {
		return false
	}
	name := slices.Min(slices.Collect(maps.Keys(u.waiting)))
	close(u.waiting[name])
	delete(u.waiting, name)
	return true
}

// ordered returns deliver, behind the usher.
func (u *usher) ordered(name string, deliver func([][]byte)) func([][]byte) {
	return func(packets [][]byte) {
		u.wait(name)
		deliver(packets)
	}
}

// An orderedListener hands on its packets in their turn.
type orderedListener struct {
	transport.Listener
	usher *usher
}

type orderedReceiver struct {
	transport.Receiver
	deliver func([][]byte)
}

func (r orderedReceiver) Deliver(packets [][]byte) { r.deliver(packets) }

func (l orderedListener) Serve(accept transport.Acceptor) error {
	name := "listener " + l.Addr().String()
	return l.Listener.Serve(func(flow transport.Flow, first [][]byte) transport.Receiver {
		l.usher.wait(name)
		r := accept(flow, first)
		if r == nil {
			return nil
		}
		return orderedReceiver{r, l.usher.ordered(name, r.Deliver)}
	})
}

// An orderedPath does so at the other end.
type orderedPath struct {
	transport.ObfuscatedTransport
	usher *usher
	name  string
}

func (p orderedPath) Receive(deliver func([][]byte)) error {
	return p.ObfuscatedTransport.Receive(p.usher.ordered(p.name, deliver))
}

func (u *usher) orderedCandidate(c transport.Candidate) transport.Candidate {
	if u == nil {
		return c
	}
	dial := c.Dial
	var mu sync.Mutex
	dials := 0
	c.Dial = func(ctx context.Context, d transport.Dialer) (transport.ObfuscatedTransport, error) {
		inner, err := dial(ctx, d)
		mu.Lock()
		defer mu.Unlock()
		dials++
		return orderedPath{inner, u, fmt.Sprint("path ", c.Name, dials)}, err
	}
	return c
}

func TestASeedGivesTheSameRun(t *testing.T) {
	for name, test := range map[string]struct {
		secret transport.Secret
		mode   multiplexer.Mode
		faults func(*world, *rand.Rand)
	}{
		"secret":    {secret, multiplexer.Single, randomFaults},
		"no secret": {noSecret, multiplexer.Single, randomFaults},
		"bond":      {secret, multiplexer.Aggregate, randomBondFaults},
	} {
		t.Run(name, func(t *testing.T) {
			run := func(seed uint64) (sent []time.Time) {
				simulateSeed(t, seed, 3, test.secret, func(w *world, random *rand.Rand) {
					w.options.Mode = test.mode
					test.faults(w, random)
					w.usher.settle()
					sent = w.sentTimes()
				})
				return sent
			}
			first := run(1)
			if again := run(1); !slices.Equal(first, again) {
				t.Errorf("one seed sent %d packets, and then %d at other times", len(first), len(again))
			}
			if slices.Equal(first, run(2)) {
				t.Error("another seed gave the same run")
			}
		})
	}
}
