package proxy

import (
	"errors"
	"fmt"
	"sync"
	"time"
)

// These make four tries in half an hour, where directories often lock an account at five.
const (
	firstPause = time.Minute
	maxPause   = time.Hour
)

// refusals keep a wrong password from being tried in each round of a race. It
// is tried again at all because a proxy's directory may only have been down.
type refusals struct {
	mu    sync.Mutex
	pause time.Duration
	until time.Time
}

func (r *refusals) check() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Now().Before(r.until) {
		return fmt.Errorf("%w; waiting %v between tries, so that the account is not locked", errWrongPassword, r.pause)
	}
	return nil
}

// note takes the result of a request.
func (r *refusals) note(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch now := time.Now(); {
	case err == nil:
		r.pause = 0
	case errors.Is(err, errWrongPassword) && !now.Before(r.until):
		r.pause = min(max(4*r.pause, firstPause), maxPause)
		r.until = now.Add(r.pause)
	}
}
