package engine

import (
	"math"
	"slices"
	"strings"

	"github.com/wgmux/wgmux/internal/config/usage"
	"github.com/wgmux/wgmux/multiplexer"
	"github.com/wgmux/wgmux/transport"
)

var modeNames = []string{multiplexer.Single: "single", multiplexer.Duplicate: "duplicate", multiplexer.Aggregate: "aggregate"}

// ParseMode takes a mode's name, in any case.
func ParseMode(name string) (multiplexer.Mode, error) {
	i := slices.Index(modeNames, strings.ToLower(name))
	if i < 0 {
		return 0, usage.Bad("mode", "give single, duplicate or aggregate")
	}
	return multiplexer.Mode(i), nil
}

// checkMode wants the client to have what its mode needs.
func checkMode(o multiplexer.Options, candidates []transport.Candidate) error {
	if o.Mode == multiplexer.Single {
		return nil
	}
	if o.Secret == (transport.Secret{}) {
		return usage.Errorf("--mode %s needs a wgmux relay and a secret; give --secret-file at both ends", modeNames[o.Mode])
	}
	for _, c := range candidates {
		if c.NoControl {
			return usage.Errorf("--mode %s needs a wgmux relay, but %s has control=off", modeNames[o.Mode], c.Name)
		}
	}
	return nil
}

// Uplinks are the interfaces to try each candidate on. With none, the system's
// routes choose.
type Uplinks struct {
	Active  []string
	Standby []string // only for when the active ones are gone
}

// spread replaces each candidate that is not pinned with one for each uplink.
func (u Uplinks) spread(candidates []transport.Candidate) (all []transport.Candidate) {
	for _, c := range candidates {
		if c.Device != "" || len(u.Active) == 0 {
			all = append(all, c)
			continue
		}
		for _, device := range slices.Concat(u.Active, u.Standby) {
			pinned := c
			pinned.Name += "@" + device
			pinned.Device = device
			all = append(all, pinned)
		}
	}
	for i, c := range all {
		if slices.Contains(u.Standby, c.Device) {
			all[i].Priority = math.MaxUint8
		}
	}
	return all
}
