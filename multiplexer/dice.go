package multiplexer

import (
	"math/rand/v2"
	"time"
)

// dice keep what is sent off a fixed beat and a fixed size.
type dice struct{ *rand.Rand }

// jitter returns between d and 1.25 d.
func (r dice) jitter(d time.Duration) time.Duration {
	return d + time.Duration(r.Int64N(int64(d/4+1)))
}

// backoff returns first, grown by half n times, up to limit, with jitter.
func (r dice) backoff(first, limit time.Duration, n int) time.Duration {
	for ; n > 0 && first < limit; n-- {
		first += first / 2
	}
	return r.jitter(min(first, limit))
}
