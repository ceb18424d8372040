package tunnel

import (
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/wgmux/wgmux/bypass"
	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/internal/config"
	"github.com/wgmux/wgmux/internal/config/link"
	"github.com/wgmux/wgmux/internal/config/usage"
	"github.com/wgmux/wgmux/internal/wg/wgconf"
	"github.com/wgmux/wgmux/transport"
)

// stateRoot holds a folder for each interface, unless the settings name one.
const stateRoot = "/var/lib/wgmux"

var errNotRoot = errors.New(`"wgmux up" needs root; run it with sudo`)

// A plan is settings, as a link and WireGuard's config complete them.
type plan struct {
	Settings
	link   *link.Link // nil unless Via has come from one
	pasted string     // a link that is to be stored, once it has proved usable

	// These let a front keep its routes in step. They may be nil.
	onAllow  func([]firewall.Endpoint)
	onSocket bypass.Hook
}

// load reads the files that the settings name, and settles the keys.
func (p *plan) load() (*config.Env, *wgconf.Config, error) {
	if p.link == nil && p.LinkFile != "" {
		if err := p.readLink(); err != nil {
			return nil, nil, err
		}
	}
	if len(p.Via) == 0 {
		return nil, nil, usage.Errorf("--via is missing; give at least one URL, as in --via lwo2://192.0.2.1:4000, or a --link-file")
	}
	if len(p.SecretFiles) > 1 {
		return nil, nil, usage.Bad("secret-file", "only a relay takes several; give one")
	}
	env, wg, err := p.Load()
	if err != nil {
		return nil, nil, err
	}
	if p.link != nil {
		if err := p.takeServerFromLink(wg); err != nil {
			return nil, nil, err
		}
		env.ServerKey = p.ServerKey
		env.Secret = cmp.Or(env.Secret, p.link.Secret)
	}
	if err := p.completeKeys(env, wg); err != nil {
		return nil, nil, err
	}
	return env, wg, nil
}

// completeKeys takes from WireGuard's settings the keys that nothing else gave.
func (p *plan) completeKeys(env *config.Env, wg *wgconf.Config) error {
	if p.Peer != "" && env.ServerKey != (transport.Key{}) {
		return usage.Errorf("--peer and --server-key both name the server; give one of them")
	}
	if wg != nil && len(env.ClientKeys) == 0 && wg.PublicKey != (transport.Key{}) {
		env.ClientKeys = []transport.Key{wg.PublicKey}
	}
	if wg != nil && env.ServerKey == (transport.Key{}) {
		peer, err := wg.Peer(p.Peer)
		if err != nil {
			return usage.Bad("wireguard", "%w", err)
		}
		env.ServerKey = peer.PublicKey
	}
	switch {
	case wg == nil && p.Peer != "":
		return usage.Errorf("--peer picks among the peers of --wireguard; give that too, or use --server-key")
	case len(env.ClientKeys) > 1:
		return usage.Bad("client-key", "a client has one key; give it once")
	case len(env.ClientKeys) == 0 && wg != nil:
		return usage.Bad("wireguard", "%s has no private key to derive the public one from; add --client-key", p.WireGuard)
	case len(env.ClientKeys) == 0:
		return usage.Errorf("--client-key is missing; give this end's public key, or --wireguard NAME|FILE")
	case env.ServerKey == transport.Key{}:
		return usage.Errorf("--server-key is missing; give the server's public key, or --wireguard NAME|FILE")
	case env.ServerKey == env.ClientKeys[0]:
		return usage.Errorf("--client-key and --server-key are the same; give each end's own public key")
	}
	return nil
}

// newHost takes from wg, which may be nil, what the settings have left open.
func (p *plan) newHost(wg *wgconf.Config) (*host, error) {
	h := &host{log: p.Logger, tunnel: p.Interface, killSwitch: p.KillSwitch, allowLAN: p.AllowLAN, onAllow: p.onAllow}
	if wg != nil {
		h.tunnel = cmp.Or(h.tunnel, wg.Name)
		h.fixedMark = wg.FwMark
	}
	if p.Mark != nil {
		h.fixedMark = *p.Mark
	}
	switch {
	case p.AllowLAN && !p.KillSwitch:
		return nil, usage.Errorf("--allow-lan is an exception to --kill-switch; give that too")
	case p.KillSwitch && h.fixedMark == 0 && h.tunnel == "":
		return nil, usage.Errorf("--kill-switch needs a mark and the tunnel's name; give --fwmark N and --interface NAME, or --wireguard with a FwMark")
	case p.KillSwitch && h.fixedMark == 0:
		return nil, usage.Errorf("--kill-switch needs a mark; give --fwmark N, and set the same FwMark in WireGuard's config")
	case p.KillSwitch && h.tunnel == "":
		return nil, usage.Errorf("--kill-switch needs the tunnel's name; give --interface NAME or --wireguard NAME|FILE")
	}
	return h, nil
}

// openConfig reads wg-quick's config, and settles the interface's name.
func (p *plan) openConfig() (*wgconf.File, error) {
	if p.WireGuard == "" {
		return nil, usage.Errorf("WGCONF is missing; give the name of a config in /etc/wireguard, as in wg0, or its path")
	}
	if err := p.checkLinkFile(); err != nil {
		return nil, err
	}
	file, err := wgconf.Open(p.WireGuard)
	if errors.Is(err, fs.ErrPermission) {
		return nil, errNotRoot
	}
	if err != nil {
		return nil, usage.Errorf("%w", err)
	}
	p.WireGuard = file.Path
	if filepath.Base(p.WireGuard) == p.WireGuard {
		p.WireGuard = "./" + p.WireGuard // not the live interface
	}
	p.Interface = cmp.Or(p.Interface, file.Name)
	if wgconf.NameOf(p.Interface+".conf") != p.Interface {
		return nil, usage.Bad("interface", "wg-quick takes 1 to 15 letters, digits and _=+.- as a name")
	}
	return file, nil
}
