// Package daemon has the settings that the long-running commands share. The
// packages below it each run one of them, and know nothing of flags.
package daemon

import (
	"errors"
	"log/slog"
	"net"
	"os"
	"path/filepath"

	"github.com/wgmux/wgmux/internal/config"
	"github.com/wgmux/wgmux/internal/config/usage"
	"github.com/wgmux/wgmux/internal/edition"
	"github.com/wgmux/wgmux/internal/host/files"
	"github.com/wgmux/wgmux/internal/wg/wgconf"
	"github.com/wgmux/wgmux/transport"
)

// ConfigDir holds NAME.conf and NAME.link for each interface.
var ConfigDir = files.System("/etc/wgmux")

// Common are the settings of both a client and a relay. Each has the meaning of
// the flag of its name, and errors call it by that flag.
type Common struct {
	WireGuard     string // an interface, or its config file
	ClientKeys    []transport.Key
	ServerKey     transport.Key
	SecretFiles   []string
	Trust         []string // minisign public keys, or their files
	AllowUnsigned bool
	PathMTU       int
	StateDir      string
	Control       string // empty for the default socket
	Metrics       string // empty for none
	Logger        *slog.Logger
	DroppedLines  func() uint64 // of the output; may be nil
}

// Load reads the files that the settings name. The second result is nil unless
// they name WireGuard's.
func (c Common) Load() (*config.Env, *wgconf.Config, error) {
	if c.PathMTU < 1280 || c.PathMTU > 65535 {
		return nil, nil, usage.Bad("path-mtu", "give a size from 1280 to 65535")
	}
	env := &config.Env{ClientKeys: c.ClientKeys, ServerKey: c.ServerKey, PathMTU: c.PathMTU, Logger: c.Logger}
	err := c.loadSecrets(env)
	if err != nil {
		return nil, nil, err
	}
	if env.Modules, err = c.moduleOptions(); err != nil {
		return nil, nil, err
	}
	if c.WireGuard == "" {
		return env, nil, nil
	}
	wg, err := wgconf.Load(c.WireGuard)
	if err == nil {
		err = wg.AsPlain()
	}
	if err != nil {
		return nil, nil, usage.Bad("wireguard", "%w", err)
	}
	for _, notice := range wg.Notices {
		c.Logger.Warn(notice)
	}
	return env, wg, nil
}

func (c Common) moduleOptions() (config.ModuleOptions, error) {
	if c.AllowUnsigned && edition.Small {
		return config.ModuleOptions{}, usage.Bad("allow-unsigned", "%w", edition.LeftOut("WebAssembly"))
	}
	o, err := config.NewModuleOptions(c.Trust, c.StateDir, c.Logger)
	if err != nil {
		return o, usage.Bad("trust", "%w", err)
	}
	o.AllowUnsigned = c.AllowUnsigned
	if dir, err := os.UserCacheDir(); err == nil && c.StateDir == "" {
		o.CacheDir = filepath.Join(dir, "wgmux")
	}
	return o, nil
}

// IsPortError reports whether the system has refused to listen on a port.
func IsPortError(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && op.Op == "listen"
}

// ListenError tells the system's refusal from a mistake in the setting "listen".
func ListenError(err error) error {
	if IsPortError(err) {
		return usage.Failed("listen", "%w; choose another address or port", err)
	}
	return usage.Bad("listen", "%w", err)
}
