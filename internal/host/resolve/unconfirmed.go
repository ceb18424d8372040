package resolve

import (
	"maps"
	"sync"
	"time"
)

// unconfirmedFor outlasts the pause between the rounds of a client's race.
const unconfirmedFor = 2 * time.Minute

// unconfirmed holds the names, up to maxNames, whose last look-up had a reply
// that has not led to a tunnel. A caller that asks again may have been misled.
type unconfirmed struct {
	mu    sync.Mutex
	since map[string]time.Time
}

func (u *unconfirmed) add(name string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.since == nil {
		u.since = map[string]time.Time{}
	}
	delete(u.since, name)
	maps.DeleteFunc(u.since, func(_ string, at time.Time) bool { return time.Since(at) >= unconfirmedFor })
	if len(u.since) < maxNames {
		u.since[name] = time.Now()
	}
}

func (u *unconfirmed) remove(name string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	delete(u.since, name)
}

func (u *unconfirmed) has(name string) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	at, found := u.since[name]
	return found && time.Since(at) < unconfirmedFor
}
