package tunnel

import (
	"cmp"
	"fmt"
	"net/netip"
	"runtime"
	"slices"
	"strings"

	"github.com/wgmux/wgmux/internal/config/usage"
	"github.com/wgmux/wgmux/internal/host/uplink"
	"github.com/wgmux/wgmux/internal/wg/wgconf"
	"github.com/wgmux/wgmux/transport"
)

var everything = []netip.Prefix{netip.MustParsePrefix("0.0.0.0/0"), netip.MustParsePrefix("::/0")}

// AppConfig returns the config for a WireGuard app beside the sidecar that s
// describes, on Windows or macOS. It has the private key.
func AppConfig(s Settings) (string, error) {
	if !uplink.Binds {
		return "", usage.Bad("print-config", `that is for the apps of Windows and macOS; on Linux, "wgmux up" sets WireGuard up`)
	}
	sidecar, err := netip.ParseAddrPort(s.Listen)
	if err != nil || sidecar.Port() == 0 {
		return "", usage.Bad("listen", "the app needs a fixed address and port, as in 127.0.0.1:51821")
	}
	p := &plan{Settings: s}
	in, err := p.newInstance()
	if err != nil {
		return "", err
	}
	defer in.close()
	file, err := p.openForApp()
	if err != nil {
		return "", err
	}
	server := in.only().env.ServerKey
	if _, err := file.Identity(server); err != nil {
		return "", usage.Errorf("%w", err)
	}
	for i, peer := range file.Peers {
		file.Peers[i].AllowedIPs = uplink.AllowedIPs(peer.AllowedIPs)
		if peer.PublicKey != server {
			p.User.Note(fmt.Sprintf("Warning: the peer %v keeps its Endpoint, and goes undisguised.", peer.PublicKey))
		}
	}
	if len(file.Hooks) > 0 {
		p.User.Note(fmt.Sprintf("The hooks in %s are left out.", file.Path))
	}
	p.User.Note("Import this config in the WireGuard app, and run this command again without --print-config.\n" + whatIsLost(file.Peers))
	return file.Derive(wgconf.Changes{
		Sidecars: map[transport.Key]netip.AddrPort{server: reachable(sidecar)}, Keepalive: keepalive,
		ListenPort: file.ListenPort, MTU: in.appMTU(), ForApp: true,
	}), nil
}

func (p *plan) openForApp() (*wgconf.File, error) {
	switch {
	case p.wg != nil && p.wg.Path != "":
		return wgconf.Open(p.wg.Path)
	case p.wg == nil && len(p.links) > 0 && p.links[0].Invite != nil:
		return p.useInvite(p.links[0])
	}
	return nil, usage.Bad("print-config", "the private key is unknown; give --wireguard FILE, or an invite in --link-file")
}

// adviseApp says what WireGuard's config needs, where "up" cannot see to it.
func (in *instance) adviseApp(sidecar netip.AddrPort) {
	if !uplink.Binds {
		return
	}
	var full []string
	for _, prefix := range uplink.AllowedIPs(everything) {
		full = append(full, prefix.String())
	}
	in.plan.User.Note(fmt.Sprintf(`WireGuard's config needs these lines; --print-config prints all of it.
  [Interface]
  MTU = %d
  [Peer]
  Endpoint = %v
  # in place of 0.0.0.0/0, ::/0
  AllowedIPs = %s
%s`, in.appMTU(), reachable(sidecar), strings.Join(full, ", "), whatIsLost(nil)))
}

func whatIsLost(peers []wgconf.Peer) string {
	text := "There is no kill switch: while the tunnel is off in the app, everything goes direct."
	if runtime.GOOS == "windows" {
		text = "A /0 would make the app block wgmux. Without one it has no kill switch, and does not block other DNS servers:\n" +
			"Windows may also ask the local network's, which then sees the names that you look up."
	}
	hasIPv6 := func(p wgconf.Peer) bool { return leastMTU(p.AllowedIPs) > 0 }
	if len(peers) > 0 && !slices.ContainsFunc(peers, hasIPv6) {
		text += "\nThe config has no IPv6, so any that this machine has goes around the tunnel."
	}
	return text
}

func (in *instance) appMTU() int {
	mtu := in.only().client.MTU()
	if wg := in.plan.wg; wg != nil {
		mtu = min(mtu, cmp.Or(wg.MTU, mtu))
	}
	return max(mtu, leastMTU(in.plan.tunnelAddresses()))
}

// tunnelAddresses returns this end's, if a config or an invite has them.
func (p *plan) tunnelAddresses() []netip.Prefix {
	switch {
	case p.wg != nil:
		return p.wg.Addresses
	case len(p.links) > 0 && p.links[0].Invite != nil:
		return p.links[0].Invite.Addresses
	}
	return nil
}

// reachable returns an address to send to, for one that is listened on.
func reachable(listen netip.AddrPort) netip.AddrPort {
	if listen.Addr().IsUnspecified() {
		return netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), listen.Port())
	}
	return listen
}
