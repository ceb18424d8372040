package cover

import (
	"sync"
	"time"
)

const (
	// maxSkew is how far a client's clock may be from the listener's.
	maxSkew = 10 * time.Minute
	// A listener remembers from one to two generations of hellos. Only a token
	// adds one, so it takes 27 clients' hellos a second to forget one too early.
	generation = 1 << 15
)

// A helloID is the start of a hello's random.
type helloID [16]byte

// freshness lets each hello in once.
type freshness struct {
	since time.Time // an earlier process may have seen what was made before

	mu           sync.Mutex
	newer, older map[helloID]struct{}
}

func (f *freshness) take(id helloID, made, now time.Time) bool {
	if made.Before(f.since) || now.Sub(made).Abs() > maxSkew {
		return false
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	_, inNewer := f.newer[id]
	_, inOlder := f.older[id]
	if inNewer || inOlder {
		return false
	}
	if f.newer == nil || len(f.newer) == generation {
		f.older = f.newer
		f.newer = map[helloID]struct{}{}
	}
	f.newer[id] = struct{}{}
	return true
}
