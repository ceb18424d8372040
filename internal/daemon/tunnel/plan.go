package tunnel

import (
	"cmp"
	"errors"
	"io/fs"
	"net/netip"
	"path/filepath"
	"slices"

	"github.com/wgmux/wgmux/bypass"
	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/internal/config"
	"github.com/wgmux/wgmux/internal/config/usage"
	"github.com/wgmux/wgmux/internal/daemon"
	"github.com/wgmux/wgmux/internal/host/files"
	"github.com/wgmux/wgmux/internal/host/resolve"
	"github.com/wgmux/wgmux/internal/host/uplink"
	"github.com/wgmux/wgmux/internal/wg/wgconf"
	"github.com/wgmux/wgmux/transport"
)

// stateRoot holds a folder for each interface, unless the settings name one.
var stateRoot = files.System("/var/lib/wgmux")

// unknownKey stands in for the client's, while WireGuard has none and sends nothing.
var unknownKey = transport.Key{1}

var errNotRoot = errors.New(`"wgmux up" needs root; run it with sudo`)

// A plan is settings, as a link and WireGuard's config complete them.
type plan struct {
	Settings
	links []storedLink   // none if Via is given
	wg    *wgconf.Config // nil if the settings name none
	// invited is the config that runs, if no interface has its keys: an invite's, or Rootless's.
	invited *wgconf.File
	// lateKey is set if a hook is to give WireGuard its private key.
	lateKey   bool
	tunnelDNS []netip.Addr
	// markIfAble lets the doctor do without the config's FwMark, as "wgmux socks" does.
	markIfAble bool

	// These let a front keep its routes in step. They may be nil.
	onAllow  func([]firewall.Endpoint)
	onSocket bypass.Hook
}

// load reads the links and WireGuard's settings, unless the front has.
func (p *plan) load() error {
	if len(p.links) == 0 && len(p.LinkFiles) > 0 {
		if err := p.readLink(); err != nil {
			return err
		}
	}
	if len(p.SecretFiles) > 1 {
		return usage.Bad("secret-file", "only a relay takes several; give one")
	}
	if p.wg == nil && p.WireGuard != "" {
		wg, err := wgconf.Load(p.WireGuard)
		if err != nil {
			return usage.Bad("wireguard", "%w", err)
		}
		p.wg = wg
		p.tunnelDNS = wg.Resolvers()
	}
	if p.wg == nil && len(p.links) > 0 && p.links[0].Invite != nil {
		p.tunnelDNS = (&wgconf.Config{DNS: p.links[0].Invite.DNS}).Resolvers()
	}
	if err := p.followAmnezia(); err != nil {
		return err
	}
	if len(p.Via) == 0 && len(p.links) == 0 {
		return usage.Errorf("--via is missing; give at least one URL, as in --via lwo2://192.0.2.1:4000, or a --link-file")
	}
	if err := p.checkAmneziaUnused(); err != nil {
		return err
	}
	if p.wg != nil {
		for _, notice := range p.wg.Notices {
			p.Logger.Warn(notice)
		}
	}
	return nil
}

// newEnv reads the files that the settings name, and settles the keys for the
// server of l, which may be empty.
func (p *plan) newEnv(l storedLink, stateDir string) (*config.Env, error) {
	common := p.Common
	common.WireGuard = "" // it is loaded
	common.Trust = slices.Concat(p.Trust, l.Trust)
	common.StateDir = stateDir
	env, _, err := common.Load()
	if err != nil {
		return nil, err
	}
	env.Secret = cmp.Or(env.Secret, l.Secret)
	if l.Invite != nil && p.wg == nil && len(env.ClientKeys) == 0 {
		env.ClientKeys = []transport.Key{l.Invite.PublicKey()}
	}
	if !p.namesServer() {
		env.ServerKey = l.ServerKey
	}
	if err := p.checkServerOf(l); err != nil {
		return nil, err
	}
	return env, p.completeKeys(env, p.wg)
}

// completeKeys takes from WireGuard's settings the keys that nothing else gave.
func (p *plan) completeKeys(env *config.Env, wg *wgconf.Config) error {
	if p.Peer != "" && env.ServerKey != (transport.Key{}) {
		return usage.Errorf("--peer and --server-key both name the server; give one of them")
	}
	if wg != nil && len(env.ClientKeys) == 0 && wg.PublicKey != (transport.Key{}) {
		env.ClientKeys = []transport.Key{wg.PublicKey}
	}
	if p.lateKey && len(env.ClientKeys) == 0 {
		env.ClientKeys = []transport.Key{unknownKey}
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

// newHost takes from WireGuard's settings what ours have left open.
func (p *plan) newHost() (*host, error) {
	h := &host{log: p.Logger, tunnel: p.Interface, killSwitch: p.KillSwitch, allowLAN: p.AllowLAN, onAllow: p.onAllow}
	h.moved = make(chan struct{}, 1)
	h.firewall = firewall.Share(h.allow)
	h.noInterface = p.Front == Rootless
	if p.wg != nil && !h.noInterface {
		h.tunnel = cmp.Or(h.tunnel, p.wg.Name)
		if !uplink.Binds { // there, a mark is left over from a config for Linux
			h.fixedMark = p.wg.FwMark
		}
	}
	if !h.noInterface {
		h.around = uplink.Around(uplink.Tunnel{Name: h.tunnel, Addresses: p.tunnelAddresses()})
	}
	if p.markIfAble && p.Mark == nil && h.fixedMark != 0 && daemon.CanMark(h.fixedMark) != nil {
		p.User.Note(`Only root can apply the config's FwMark, so this tests without it, as "wgmux socks" runs.`)
		h.fixedMark = 0
	}
	if p.Mark != nil {
		h.fixedMark = *p.Mark
	}
	h.bypass = bypass.Join(p.onSocket, h.around, markHook(h.fixedMark))
	h.resolver = resolve.New(resolve.Options{Servers: p.Resolvers, TunnelDNS: p.tunnelDNS, Bypass: h.bypass, Firewall: h.firewall.Hook()})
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

// openConfig reads wg-quick's config, and settles the interface's name. It
// returns nil for a name that has no config, and may have an invite.
func (p *plan) openConfig() (*wgconf.File, error) {
	if p.WireGuard == "" {
		return nil, usage.Errorf("WGCONF is missing; give the name of a config in /etc/wireguard, as in wg0, or its path; for an invite, any name")
	}
	if err := p.checkLinkFiles(); err != nil {
		return nil, err
	}
	file, err := wgconf.Open(p.WireGuard)
	if errors.Is(err, fs.ErrPermission) {
		return nil, errNotRoot
	}
	mayBeInvited := errors.Is(err, fs.ErrNotExist) && wgconf.IsName(p.WireGuard) && len(p.Via) == 0
	if err != nil && !mayBeInvited {
		return nil, usage.Errorf("%w", err)
	}
	if file != nil {
		p.wg = file.Config
		p.tunnelDNS = file.Resolvers()
		p.WireGuard = file.Path
		if filepath.Base(p.WireGuard) == p.WireGuard {
			p.WireGuard = "./" + p.WireGuard // not the live interface
		}
	}
	p.Interface = cmp.Or(p.Interface, wgconf.NameOf(p.WireGuard))
	if wgconf.NameOf(p.Interface+".conf") != p.Interface {
		return nil, usage.Bad("interface", "wg-quick takes 1 to 15 letters, digits and _=+.- as a name")
	}
	return file, nil
}
