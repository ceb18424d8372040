package tunnel

import (
	"slices"
	"time"

	"github.com/wgmux/wgmux/internal/host/sdnotify"
	"github.com/wgmux/wgmux/multiplexer"
)

const (
	eagerPoll = 100 * time.Millisecond
	calmPoll  = time.Second
	// outageNotice is two of WireGuard's handshakes, and a little.
	outageNotice = 11 * time.Second
)

// A pathStory is what has been told of one peer's paths.
type pathStory struct {
	commits  uint64
	lastPath time.Time // when there last was one
	lamented bool      // the present outage has been told of
}

// tell tells the user of a new path or an outage, after the prefix.
func (s *pathStory) tell(user User, prefix string, status multiplexer.Status, now time.Time) {
	tell := func(headline string) {
		sdnotify.Status(prefix + headline)
		untried := func(c multiplexer.CandidateStatus) bool { return c.State == multiplexer.Idle }
		user.Tell(prefix+headline, slices.DeleteFunc(slices.Clone(status.Candidates), untried)...)
	}
	if status.State == multiplexer.Connected {
		if status.Commits != s.commits || s.lamented {
			tell("Connected over " + status.Selected + ".")
		}
		s.commits = status.Commits
		s.lastPath = now
		s.lamented = false
	} else if !s.lamented && now.Sub(s.lastPath) > outageNotice {
		tell(`No candidate gets an answer. Still trying; "wgmux doctor" looks for the cause.`)
		s.lamented = true
	}
}
