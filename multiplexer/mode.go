package multiplexer

import (
	"errors"
	"fmt"

	"github.com/wgmux/wgmux/internal/session/control"
)

// A Mode is how many paths carry the tunnel at once, and how. All but Single
// need [Options.Secret], and candidates that lead to one wgmux relay. They use
// every candidate of the best [transport.Candidate.Priority] that works, up to
// 12, but only one of those that are pinned to the same device.
type Mode uint8

// The modes.
const (
	// Single uses one path at a time.
	Single Mode = iota
	// Duplicate sends every packet on every path, so that none is lost with one.
	Duplicate
	// Aggregate spreads packets over the paths, so that their rates add up.
	Aggregate
)

var modesOnWire = [...]control.Mode{Single: control.Single, Duplicate: control.Duplicate, Aggregate: control.Aggregate}

// checkMode reports why the session's mode cannot work with these candidates.
func (s *session) checkMode(candidates []*candidate) error {
	if s.mode == control.Single {
		return nil
	}
	if s.box == nil {
		return errors.New("multiplexer: using several paths at once needs a wgmux relay and its secret")
	}
	for _, c := range candidates {
		if c.NoControl {
			return fmt.Errorf("multiplexer: using several paths at once needs a wgmux relay, and candidate %q does not lead to one", c.Name)
		}
	}
	return nil
}
