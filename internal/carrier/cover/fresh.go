package cover

import (
	"time"

	"github.com/wgmux/wgmux/internal/carrier/seen"
)

// maxSkew is how far a client's clock may be from the listener's. It takes 27
// clients' hellos a second to make a [seen.Set] forget one too early.
const maxSkew = 10 * time.Minute

// freshness lets each hello in once.
type freshness struct {
	since time.Time // an earlier process may have seen what was made before
	taken seen.Set
}

func (f *freshness) take(id seen.ID, made, now time.Time) bool {
	if made.Before(f.since) || now.Sub(made).Abs() > maxSkew {
		return false
	}
	return f.taken.Add(id)
}
