package cli

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/wgmux/wgmux/internal/config/usage"
	"github.com/wgmux/wgmux/internal/engine"
)

// bondFlags are for a client with several uplinks.
type bondFlags struct {
	mode    string
	uplinks engine.Uplinks
}

func (b *bondFlags) register(cmd *cobra.Command) {
	f := cmd.Flags()
	f.StringVar(&b.mode, "mode", "single", "`MODE` single uses one path at a time; duplicate sends on all, and aggregate adds their rates")
	f.StringArrayVar(&b.uplinks.Active, "uplink", nil, "try each candidate on the interface `NAME` (repeatable)")
	f.StringArrayVar(&b.uplinks.Standby, "standby-uplink", nil, "like --uplink, but use `NAME` only when the others are gone (repeatable)")
}

func (b *bondFlags) checkUplinks() error {
	all := slices.Concat(b.uplinks.Active, b.uplinks.Standby)
	for i, name := range all {
		flag := "uplink"
		if i >= len(b.uplinks.Active) {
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
	if len(b.uplinks.Standby) > 0 && len(b.uplinks.Active) == 0 {
		return usage.Errorf("--standby-uplink stands by for --uplink; give that too")
	}
	return nil
}
