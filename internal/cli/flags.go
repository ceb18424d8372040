package cli

import (
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/wgmux/wgmux/internal/config/usage"
	"github.com/wgmux/wgmux/internal/daemon"
	"github.com/wgmux/wgmux/internal/wg/wgconf"
	"github.com/wgmux/wgmux/transport"
)

const controlHelp = "the Unix socket, or pipe on Windows, at which status and doctor ask (`PATH`; default: /run/wgmux/control.sock for root)"

// commonFlags are those of every long-running command. Keys are plain strings
// here because the flag parser would quote a bad one, which may be private.
type commonFlags struct {
	daemon.Common
	clientKeys []string
	serverKey  string
	verbose    bool
}

func (c *commonFlags) register(cmd *cobra.Command) {
	f := cmd.Flags()
	f.SortFlags = false
	f.StringVar(&c.WireGuard, "wireguard", "", "take the public keys from this interface or config file (`NAME|FILE`)")
	f.StringArrayVar(&c.clientKeys, "client-key", nil, "the client's public `KEY`; a relay takes many, and needs them for lwo1 only")
	f.StringVar(&c.serverKey, "server-key", "", "the server's public `KEY`")
	f.StringArrayVar(&c.SecretFiles, "secret-file", nil, "a `FILE` from \"wg genpsk\" that client and relay share: for veil and fast failover; a relay takes several")
	f.StringArrayVar(&c.Trust, "trust", nil, "run modules signed by this minisign public `KEY`, or .pub file; a client then takes offers (repeatable)")
	f.BoolVar(&c.AllowUnsigned, "allow-unsigned", false, "run modules without a trusted signature, for development")
	f.IntVar(&c.PathMTU, "path-mtu", transport.DefaultPathMTU, "the largest IP packet that the network carries, in `BYTES`")
	f.StringVar(&c.StateDir, "state-dir", "", "keep new addresses, offers, DNS answers and compiled modules in this `DIR`")
	f.StringVar(&c.Control, "control", "", controlHelp)
	f.StringVar(&c.Metrics, "metrics", "", "serve Prometheus metrics at http://`ADDR`/metrics; without a host, on 127.0.0.1")
	f.BoolVarP(&c.verbose, "verbose", "v", false, "log each try")
}

func (c *commonFlags) settings(cmd *cobra.Command) (daemon.Common, error) {
	s := c.Common
	s.Logger = newLogger(cmd, c.verbose)
	s.DroppedLines = func() uint64 { return droppedLines(cmd) }
	for _, text := range c.clientKeys {
		key, err := publicKey("client-key", text)
		if err != nil {
			return s, err
		}
		s.ClientKeys = append(s.ClientKeys, key)
	}
	var err error
	if cmd.Flags().Changed("server-key") {
		s.ServerKey, err = publicKey("server-key", c.serverKey)
	}
	return s, err
}

func newLogger(cmd *cobra.Command, verbose bool) *slog.Logger {
	level := slog.LevelInfo
	if verbose {
		level = slog.LevelDebug
	}
	return slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: level}))
}

// parseMark returns nil if --fwmark is not given.
func parseMark(text string) (*uint32, error) {
	if text == "" {
		return nil, nil
	}
	mark, err := wgconf.ParseMark(text)
	if err != nil {
		return nil, usage.Bad("fwmark", "%w", err)
	}
	return &mark, nil
}

func publicKey(flag, s string) (transport.Key, error) {
	key, err := transport.ParseKey(s)
	if err != nil {
		return key, usage.Bad(flag, `%w, as "wg pubkey" prints`, err)
	}
	if key == (transport.Key{}) {
		return key, usage.Bad(flag, `the key is all zeros; give one that "wg pubkey" printed`)
	}
	return key, nil
}
