package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wgmux/wgmux/internal/config/link"
	"github.com/wgmux/wgmux/internal/config/usage"
	"github.com/wgmux/wgmux/internal/wg/ini"
	"github.com/wgmux/wgmux/internal/wg/wgconf"
	"github.com/wgmux/wgmux/transport"
)

// stateRoot holds a folder for each interface, unless --state-dir names one.
const stateRoot = "/var/lib/wgmux"

type upFlags struct {
	clientFlags
	linkFile, listen string

	pasted string // a link that is to be stored, once it has proved usable
}

func upCommand() *cobra.Command {
	var f upFlags
	cmd := &cobra.Command{
		Use:   "up WGCONF",
		Short: "Bring a wg-quick tunnel up through wgmux, until stopped",
		Long: `Run a sidecar, and wg-quick on a copy of WGCONF that points at it. WGCONF is a
name in /etc/wireguard or a file, and is never written. Stopping undoes it all.

The first run asks for the link from "wgmux init", and stores it. For a server
that gives no link, use --via. Settings under [Up] in ` + configDir + `/NAME.conf
apply unless --config names another file.

` + clientURLHelp,
		Example: `  wgmux up wg0
  wgmux up --kill-switch --via lwo2://192.0.2.1:4000 provider.conf`,
		Args: func(cmd *cobra.Command, args []string) error {
			if slices.ContainsFunc(args, func(arg string) bool { return strings.Contains(arg, "wgmux://") }) {
				return errors.New("other users can read a command line, so leave the link out, and paste it when asked")
			}
			if len(args) == 0 {
				return nil // a flag or the config may name it
			}
			return oneWireGuard(cmd, args)
		},
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	cmd.Flags().StringVar(&f.linkFile, "link-file", "", "the `FILE` that has the link, or is to keep it (default: "+configDir+"/NAME.link)")
	f.register(cmd)
	cmd.Flags().StringVar(&f.listen, "listen", "", "the sidecar's loopback `ADDR` (default: any port)")
	cmd.Flags().StringVar(&f.tunnel, "interface", "", "the interface's `NAME` (default: that of the file)")
	cmd.Flags().Lookup("wireguard").Usage = "the config, in place of the argument (`NAME|FILE`)"
	return namesTunnel(cmd)
}

// namesTunnel is configurable for a command whose argument is a WGCONF, which
// may have settings of its own.
func namesTunnel(cmd *cobra.Command) *cobra.Command {
	run := configurable(cmd).RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 1 {
			if cmd.Flags().Changed("wireguard") {
				return usage.Errorf("--wireguard and the argument both name the config; give one of them")
			}
			_ = cmd.Flags().Set("wireguard", args[0]) // takes any text
		}
		if name := cmd.Flag("wireguard"); name.Changed && !cmd.Flags().Changed("config") {
			if path := filepath.Join(configDir, wgconf.NameOf(name.Value.String())+".conf"); configuresUp(path) {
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

// open reads WireGuard's config, and settles the interface's name.
func (f *upFlags) open() (*wgconf.File, error) {
	if f.wireguard == "" {
		return nil, usage.Errorf("WGCONF is missing; give the name of a config in /etc/wireguard, as in wg0, or its path")
	}
	if len(f.via) > 0 && f.linkFile != "" {
		return nil, usage.Errorf("--via takes the place of a link; give it or --link-file, not both")
	}
	if strings.Contains(f.linkFile, "://") {
		return nil, usage.Bad("link-file", "give the name of a file that holds the link, not the link itself")
	}
	file, err := wgconf.Open(f.wireguard)
	if errors.Is(err, fs.ErrPermission) {
		return nil, errNotRoot
	} else if err != nil {
		return nil, usage.Errorf("%w", err)
	}
	f.wireguard, f.tunnel = file.Path, cmp.Or(f.tunnel, file.Name)
	if filepath.Base(f.wireguard) == f.wireguard {
		f.wireguard = "./" + f.wireguard // not the live interface
	}
	if wgconf.NameOf(f.tunnel+".conf") != f.tunnel {
		return nil, usage.Bad("interface", "wg-quick takes 1 to 15 letters, digits and _=+.- as a name")
	}
	return file, nil
}

var errNotRoot = errors.New(`"wgmux up" needs root; run it with sudo`)

func (f *upFlags) linkOf(name string) string {
	return cmp.Or(f.linkFile, filepath.Join(configDir, name+".link"))
}

// useLink fills in what the flags have left open.
func (f *upFlags) useLink(cmd *cobra.Command, wg *wgconf.Config) error {
	f.linkFile = f.linkOf(wg.Name)
	l, err := link.ReadFile(f.linkFile)
	if errors.Is(err, fs.ErrNotExist) {
		l, f.pasted, err = link.Ask(cmd.Context(), os.Stdin, cmd.ErrOrStderr())
	} else if err != nil {
		err = fmt.Errorf("%w; remove that file to be asked for a link", err)
	}
	if errors.Is(err, link.ErrNoAnswer) {
		return usage.Errorf("there is no link in %s, and none was given; run this in a terminal and paste it, or use --via", f.linkFile)
	} else if err != nil {
		return usage.Errorf("%w", err)
	}
	if l.Secret != (transport.Secret{}) {
		warnIfReadable(f.linkFile, slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil)))
	}
	if l.ServerKey != (transport.Key{}) && f.peer == "" && f.serverKey == "" {
		if f.peer = l.ServerKey.String(); !slices.ContainsFunc(wg.Peers, func(p wgconf.Peer) bool { return p.PublicKey == l.ServerKey }) {
			return usage.Errorf("the link is for the server %v, which is no peer in %s; use that server's config, or another link in %s", l.ServerKey, wg.Path, f.linkFile)
		}
	}
	var lacking []string
	if f.via, lacking = usable(l.Via); len(f.via) == 0 {
		return usage.Errorf("this wgmux has none of the link's transports (%s); update it, or use the full build", strings.Join(lacking, ", "))
	} else if len(lacking) > 0 {
		fmt.Fprintf(cmd.ErrOrStderr(), "This wgmux lacks some of the link's transports, and goes on without them: %s\n", strings.Join(lacking, ", "))
	}
	f.linkSecret, f.trust = l.Secret, append(f.trust, l.Trust...)
	return nil
}
