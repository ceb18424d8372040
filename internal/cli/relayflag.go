//go:build !small

package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/wgmux/wgmux/internal/config/usage"
	"github.com/wgmux/wgmux/internal/daemon"
	"github.com/wgmux/wgmux/internal/daemon/people"
	"github.com/wgmux/wgmux/internal/wg/wgconf"
)

// A relayFlag is --relay: the config that "wgmux init" has written.
type relayFlag struct{ path string }

func (r *relayFlag) register(cmd *cobra.Command, otherwise string) {
	cmd.Flags().StringVar(&r.path, "relay", "", "the relay's config `FILE` (default: "+otherwise+")")
}

// settings are those of the WireGuard server with that name or file.
func (r *relayFlag) settings(cmd *cobra.Command, wireguard string) (s people.Settings, err error) {
	s = people.Settings{WireGuard: wireguard, Note: terminal{cmd}.Note}
	s.Relay, err = readRelay(cmd, cmp.Or(r.path, filepath.Join(daemon.ConfigDir, wgconf.NameOf(wireguard)+".conf")))
	return s, err
}

// settingsIfAny is for a command that no fault of the relay's config may stop.
func (r *relayFlag) settingsIfAny(cmd *cobra.Command, wireguard string) people.Settings {
	s, err := r.settings(cmd, wireguard)
	if err != nil && (r.path != "" || !errors.Is(err, fs.ErrNotExist)) {
		s.Note("Going on without the relay's config: " + hideKeys(err.Error(), cmd))
	}
	return s
}

// all returns the relay that is named, or else those in the default folder.
func (r *relayFlag) all(cmd *cobra.Command) (relays []people.Relay, _ error) {
	if r.path != "" {
		relay, err := readRelay(cmd, r.path)
		return []people.Relay{relay}, err
	}
	paths, _ := filepath.Glob(filepath.Join(daemon.ConfigDir, "*.conf")) // the pattern is valid
	failure := usage.Errorf(`found no relay's config in %s; run this with sudo, after "wgmux init", or name one with --relay`, daemon.ConfigDir)
	for _, path := range paths {
		relay, err := readRelay(cmd, path)
		if err != nil { // a client's settings are there too
			failure = err
			continue
		}
		relays = append(relays, relay)
	}
	if len(relays) == 0 {
		return nil, failure
	}
	return relays, nil
}

// readRelay reads a config as "wgmux link" does.
func readRelay(running *cobra.Command, path string) (people.Relay, error) {
	switch _, err := os.Stat(path); {
	case errors.Is(err, fs.ErrPermission):
		return people.Relay{}, fmt.Errorf("%w; run this with sudo", err)
	case err != nil:
		return people.Relay{}, usage.Bad("relay", `%w; run "wgmux init" first, or name the config that it wrote`, err)
	}
	var f linkFlags
	cmd := f.command()
	cmd.SetErr(running.ErrOrStderr())
	_ = cmd.Flags().Set("config", path) // takes any text
	file, err := applyConfig(cmd)
	relay := people.Relay{Path: path, Control: f.Control, SeesPeers: f.WireGuard != ""}
	if len(f.SecretFiles) > 0 {
		relay.SecretFile = f.SecretFiles[0]
	}
	if err == nil {
		relay.Link, err = f.link(cmd)
	}
	if err != nil {
		return relay, usage.Errorf("%s", hideKeys(file.locate(err).Error(), cmd))
	}
	return relay, nil
}
