package cli

import (
	"log/slog"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/wgmux/wgmux/internal/config"
	"github.com/wgmux/wgmux/internal/config/usage"
	"github.com/wgmux/wgmux/internal/edition"
	"github.com/wgmux/wgmux/internal/wg/wgconf"
	"github.com/wgmux/wgmux/transport"
)

// commonFlags are those of every long-running command. Keys are plain strings
// here because the flag parser would quote a bad one, which may be private.
type commonFlags struct {
	wireguard     string
	clientKeys    []string
	serverKey     string
	secretFiles   []string
	trust         []string
	allowUnsigned bool
	pathMTU       int
	stateDir      string
	control       string
	metrics       string
	verbose       bool
}

func (c *commonFlags) register(cmd *cobra.Command) {
	f := cmd.Flags()
	f.SortFlags = false
	f.StringVar(&c.wireguard, "wireguard", "", "take the public keys from this interface or config file (`NAME|FILE`)")
	f.StringArrayVar(&c.clientKeys, "client-key", nil, "the client's public `KEY`; a relay takes many, and needs them for lwo1 only")
	f.StringVar(&c.serverKey, "server-key", "", "the server's public `KEY`")
	f.StringArrayVar(&c.secretFiles, "secret-file", nil, "a `FILE` from \"wg genpsk\" that client and relay share: for veil and fast failover; a relay takes several")
	f.StringArrayVar(&c.trust, "trust", nil, "run modules signed by this minisign public `KEY`, or .pub file; a client then takes offers (repeatable)")
	f.BoolVar(&c.allowUnsigned, "allow-unsigned", false, "run modules without a trusted signature, for development")
	f.IntVar(&c.pathMTU, "path-mtu", transport.DefaultPathMTU, "the largest IP packet that the network carries, in `BYTES`")
	f.StringVar(&c.stateDir, "state-dir", "", "keep offers, DNS answers and compiled modules in this `DIR`")
	f.StringVar(&c.control, "control", "", controlHelp)
	f.StringVar(&c.metrics, "metrics", "", "serve Prometheus metrics at http://`ADDR`/metrics; without a host, on 127.0.0.1")
	f.BoolVarP(&c.verbose, "verbose", "v", false, "log each try")
}

// load returns what the flags themselves say, and WireGuard's settings if
// --wireguard names some.
func (c *commonFlags) load(cmd *cobra.Command) (env *config.Env, wg *wgconf.Config, err error) {
	level := slog.LevelInfo
	if c.verbose {
		level = slog.LevelDebug
	}
	log := slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: level}))
	env = &config.Env{PathMTU: c.pathMTU, Logger: log}
	if c.pathMTU < 1280 || c.pathMTU > 65535 {
		return nil, nil, usage.Bad("path-mtu", "give a size from 1280 to 65535")
	}
	for _, s := range c.clientKeys {
		key, err := publicKey("client-key", s)
		if err != nil {
			return nil, nil, err
		}
		env.ClientKeys = append(env.ClientKeys, key)
	}
	if cmd.Flags().Changed("server-key") {
		if env.ServerKey, err = publicKey("server-key", c.serverKey); err != nil {
			return nil, nil, err
		}
	}
	if err := c.loadSecrets(cmd, env); err != nil {
		return nil, nil, err
	}
	if env.Modules, err = c.moduleOptions(log); err != nil {
		return nil, nil, err
	}
	if c.wireguard != "" {
		if wg, err = wgconf.Load(c.wireguard); err != nil {
			return nil, nil, usage.Bad("wireguard", "%w", err)
		}
		for _, notice := range wg.Notices {
			log.Warn(notice)
		}
	}
	return env, wg, nil
}

func (c *commonFlags) moduleOptions(log *slog.Logger) (config.ModuleOptions, error) {
	o := config.ModuleOptions{AllowUnsigned: c.allowUnsigned, Logger: log}
	if c.allowUnsigned && edition.Small {
		return o, usage.Bad("allow-unsigned", "%w", edition.LeftOut("WebAssembly"))
	}
	if c.stateDir != "" {
		o.CacheDir = filepath.Join(c.stateDir, "cache")
	} else if dir, err := os.UserCacheDir(); err == nil {
		o.CacheDir = filepath.Join(dir, "wgmux")
	}
	for _, s := range c.trust {
		key, err := config.ParseTrustKey(s)
		if err != nil {
			return o, usage.Bad("trust", "%w", err)
		}
		o.Trust = append(o.Trust, key)
	}
	return o, nil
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
