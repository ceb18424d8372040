package cli

import (
	"math"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wgmux/wgmux/internal/config/usage"
	"github.com/wgmux/wgmux/multiplexer"
	"github.com/wgmux/wgmux/transport"
)

var modes = map[string]multiplexer.Mode{
	"single": multiplexer.Single, "duplicate": multiplexer.Duplicate, "aggregate": multiplexer.Aggregate,
}

// bondFlags are for a client with several uplinks.
type bondFlags struct {
	mode             string
	uplinks, standby []string
}

func (b *bondFlags) register(cmd *cobra.Command) {
	f := cmd.Flags()
	f.StringVar(&b.mode, "mode", "single", "`MODE` single uses one path at a time; duplicate sends on all, and aggregate adds their rates")
	f.StringArrayVar(&b.uplinks, "uplink", nil, "try each candidate on the interface `NAME` (repeatable)")
	f.StringArrayVar(&b.standby, "standby-uplink", nil, "like --uplink, but use `NAME` only when the others are gone (repeatable)")
}

// parseMode also checks the uplinks, and that the client has what the mode needs.
func (b *bondFlags) parseMode(c *client) (multiplexer.Mode, error) {
	mode, ok := modes[strings.ToLower(b.mode)]
	if err := b.checkUplinks(); err != nil {
		return mode, err
	}
	switch {
	case !ok:
		return mode, usage.Bad("mode", "give single, duplicate or aggregate")
	case mode == multiplexer.Single:
		return mode, nil
	case c.Secret == transport.Secret{}:
		return mode, usage.Errorf("--mode %s needs a wgmux relay and a secret; give --secret-file at both ends", b.mode)
	}
	for _, candidate := range c.candidates {
		if candidate.NoControl {
			return mode, usage.Errorf("--mode %s needs a wgmux relay, but %s has control=off", b.mode, candidate.Name)
		}
	}
	return mode, nil
}

func (b *bondFlags) checkUplinks() error {
	all := slices.Concat(b.uplinks, b.standby)
	for i, name := range all {
		flag := "uplink"
		if i >= len(b.uplinks) {
			flag = "standby-uplink"
		}
		if err := checkInterface(name); err != nil {
			return usage.Bad(flag, "%w", err)
		}
		if name == "" {
			return usage.Bad(flag, "give an interface's name")
		}
		if slices.Contains(all[:i], name) {
			return usage.Bad(flag, "%s is named twice", name)
		}
	}
	if len(b.standby) > 0 && len(b.uplinks) == 0 {
		return usage.Errorf("--standby-uplink stands by for --uplink; give that too")
	}
	return nil
}

// overUplinks replaces each candidate that is not pinned with one for each uplink.
func (b *bondFlags) overUplinks(candidates []transport.Candidate) (all []transport.Candidate) {
	for _, c := range candidates {
		if c.Device != "" || len(b.uplinks) == 0 {
			all = append(all, c)
			continue
		}
		for _, device := range slices.Concat(b.uplinks, b.standby) {
			pinned := c
			pinned.Name, pinned.Device = c.Name+"@"+device, device
			all = append(all, pinned)
		}
	}
	for i, c := range all {
		if slices.Contains(b.standby, c.Device) {
			all[i].Priority = math.MaxUint8
		}
	}
	return all
}
