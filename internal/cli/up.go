package cli

import (
	"cmp"
	"errors"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wgmux/wgmux/internal/config"
	"github.com/wgmux/wgmux/internal/config/usage"
	"github.com/wgmux/wgmux/internal/daemon"
	"github.com/wgmux/wgmux/internal/daemon/tunnel"
	"github.com/wgmux/wgmux/internal/wg/ini"
	"github.com/wgmux/wgmux/internal/wg/wgconf"
)

func upCommand() *cobra.Command {
	var f clientFlags
	var listen string
	cmd := &cobra.Command{
		Use:   "up NAME|WGCONF",
		Short: "Bring a wg-quick tunnel up through wgmux, until stopped",
		Long: `Run a sidecar, and wg-quick on a copy of WGCONF that points at it. WGCONF is a
name in /etc/wireguard or a file, and is never written. Stopping undoes it all.

The first run asks for the link from "wgmux init", and stores it. With an invite
from "wgmux peer add", any NAME will do, and no config is needed. An AmneziaWG
config needs no link. For another server that gives none, use --via.

Settings under [Up] in ` + daemon.ConfigDir + `/NAME.conf apply unless --config names
another file.

` + clientURLHelp,
		Example: `  wgmux up wg0
  wgmux up amnezia.conf
  wgmux up --kill-switch --via lwo2://192.0.2.1:4000 provider.conf`,
		Args: atMostOneWireGuard,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if f.given.Listen, err = loopbackAddress(listen); err != nil {
				return usage.Bad("listen", "%w", err)
			}
			return f.run(cmd, tunnel.Quick)
		},
	}
	cmd.Flags().Var((*paths)(&f.given.LinkFiles), "link-file", "the `FILE` that has a peer's link, or is to keep it (repeatable; default: "+daemon.ConfigDir+"/NAME.link)")
	f.register(cmd)
	cmd.Flags().StringVar(&listen, "listen", "", "the sidecar's loopback `ADDR` (default: any port)")
	cmd.Flags().StringVar(&f.given.Interface, "interface", "", "the interface's `NAME` (default: that of the file)")
	cmd.Flags().Lookup("wireguard").Usage = "the config, in place of the argument (`NAME|FILE`)"
	return namesTunnel(cmd)
}

func atMostOneWireGuard(cmd *cobra.Command, args []string) error {
	if slices.ContainsFunc(args, func(arg string) bool { return strings.Contains(arg, "wgmux://") }) {
		return errors.New("other users can read a command line, so leave the link out, and paste it when asked")
	}
	if len(args) == 0 {
		return nil // a flag or the config may name it
	}
	return oneWireGuard(cmd, args)
}

// takeWireGuard makes the argument, if there is one, the value of --wireguard.
func takeWireGuard(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	if cmd.Flags().Changed("wireguard") {
		return usage.Errorf("--wireguard and the argument both name the config; give one of them")
	}
	return cmd.Flags().Set("wireguard", args[0])
}

// namesTunnel is configurable for a command whose argument is a WGCONF, which
// may have settings of its own.
func namesTunnel(cmd *cobra.Command) *cobra.Command {
	run := configurable(cmd).RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := takeWireGuard(cmd, args); err != nil {
			return err
		}
		if name := cmd.Flag("wireguard"); name.Changed && !cmd.Flags().Changed("config") {
			if path := filepath.Join(daemon.ConfigDir, wgconf.NameOf(name.Value.String())+".conf"); configuresUp(path) {
				_ = cmd.Flags().Set("config", path)
			}
		}
		return run(cmd, args)
	}
	return cmd
}

// configuresUp is also true of a file that is broken or that root cannot read,
// since it may ask for a kill switch. Other users bring no tunnel up.
func configuresUp(path string) bool {
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return false
	}
	file, err := ini.ReadFile(path)
	if err != nil {
		return os.Geteuid() == 0 || !errors.Is(err, fs.ErrPermission)
	}
	return slices.ContainsFunc(file.Sections, func(s ini.Section) bool {
		name := strings.ToLower(s.Name)
		return len(s.Entries) > 0 && (name == "up" || !slices.Contains(sections, name))
	})
}

// loopbackAddress leaves an empty one, which means any port, as it is.
func loopbackAddress(s string) (string, error) {
	if s == "" {
		return "", nil
	}
	host, port, err := config.SplitAddress(s, "")
	if err != nil {
		return "", err
	}
	if addr, err := netip.ParseAddr(cmp.Or(host, "127.0.0.1")); err != nil || !addr.IsLoopback() {
		return "", errors.New("give a loopback address, as in 127.0.0.1:51821, so that no bare WireGuard leaves")
	}
	return net.JoinHostPort(host, port), nil
}
