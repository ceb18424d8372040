package people

import (
	"cmp"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/wgmux/wgmux/internal/config/link"
	"github.com/wgmux/wgmux/internal/config/usage"
	"github.com/wgmux/wgmux/internal/wg/wgconf"
	"github.com/wgmux/wgmux/transport"
)

// Export returns the invite, or the config for the AmneziaWG apps, of a client
// that has a config already. It takes the first of the relays that is that
// client's, and changes nothing.
func Export(client string, relays []Relay, amnezia bool, note func(string)) (string, error) {
	file, err := wgconf.Open(client)
	if errors.Is(err, fs.ErrPermission) {
		return "", unreadable(err)
	}
	if err != nil {
		return "", usage.Errorf("%w", err)
	}
	relay, peer, err := serverOf(file.Config, relays)
	if err != nil {
		return "", err
	}
	id, err := file.Identity(peer.PublicKey)
	if err != nil {
		return "", usage.Errorf("%w", err)
	}
	invite := &link.Invite{
		PrivateKey: id.Private, PresharedKey: id.Preshared, Addresses: file.Addresses, AllowedIPs: peer.AllowedIPs,
		DNS: file.AllDNS(), MTU: uint16(min(file.MTU, 1<<16-1)), Keepalive: peer.Keepalive,
	}
	if err := invite.Check(); err != nil {
		return "", usage.Errorf("%s: %w", file.Path, err)
	}
	text, err := relay.render(peer.PublicKey, invite, amnezia)
	if lost := leftOut(file.Config); err == nil && len(lost) > 0 {
		note("This leaves out the config's " + strings.Join(lost, ", ") + ".")
	}
	return text, err
}

func serverOf(client *wgconf.Config, relays []Relay) (Relay, wgconf.Peer, error) {
	for _, r := range relays {
		unknown := r.Link.ServerKey == transport.Key{} && len(relays) == 1 && len(client.Peers) == 1
		if client.PublicKey == r.Link.ServerKey && !unknown {
			return r, wgconf.Peer{}, usage.Errorf(`%s is the server's own config; give a client's, or run "wgmux peer add"`, client.Path)
		}
		for _, peer := range client.Peers {
			if unknown || peer.PublicKey == r.Link.ServerKey {
				return r, peer, nil
			}
		}
	}
	return Relay{}, wgconf.Peer{}, usage.Errorf("no peer in %s has the relay's ServerKey; name that server's relay with --relay", client.Path)
}

// leftOut names the settings that an invite cannot carry.
func leftOut(c *wgconf.Config) []string {
	lost := slices.Compact(slices.Sorted(slices.Values(c.Hooks)))
	for _, setting := range []struct {
		name string
		has  bool
	}{
		{"Table", cmp.Or(c.Table, "auto") != "auto"},
		{"FwMark", c.FwMark != 0},
		{"ListenPort", c.ListenPort != 0},
		{"other peers", len(c.Peers) > 1},
	} {
		if setting.has {
			lost = append(lost, setting.name)
		}
	}
	return lost
}
