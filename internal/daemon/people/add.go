package people

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"

	"golang.zx2c4.com/wireguard/wgctrl/wgtypes"

	"github.com/wgmux/wgmux/internal/config/link"
	"github.com/wgmux/wgmux/internal/config/usage"
	"github.com/wgmux/wgmux/internal/daemon/admin"
	"github.com/wgmux/wgmux/internal/host/files"
	"github.com/wgmux/wgmux/internal/wg/wgconf"
	"github.com/wgmux/wgmux/transport"
)

const (
	maxName = 1000 // bytes
	// DefaultDNS is Quad9's. A client's own server is out of a full tunnel's
	// reach, or is the censor's.
	DefaultDNS = "9.9.9.9"
	keepalive  = 25 // seconds, for NATs
	stockMTU   = 1420
)

// everything has IPv6 even for a server without it, which would otherwise go around the tunnel.
var everything = []netip.Prefix{netip.MustParsePrefix("0.0.0.0/0"), netip.MustParsePrefix("::/0")}

// A Newcomer is someone to add.
type Newcomer struct {
	Name    string
	DNS     []string // servers and search domains; with no server, the default
	Amnezia bool     // they get a config for those apps, in place of an invite
}

// Add makes a person's keys, and lets them in. It passes their invite to hand,
// and keeps no copy. So if hand fails, it takes them out again.
func Add(ctx context.Context, settings Settings, n Newcomer, hand func(text string) error) error {
	switch {
	case strings.TrimSpace(n.Name) == "" || len(n.Name) > maxName:
		return usage.Errorf("give a NAME that is not blank, and has at most %d bytes", maxName)
	case slices.ContainsFunc(n.DNS, func(item string) bool { return !link.IsDNS(item) }):
		return usage.Bad("dns", "give an IP address or a search domain")
	}
	return settings.change(ctx, func(s *server) error { return s.add(ctx, n, hand) })
}

func (s *server) add(ctx context.Context, n Newcomer, hand func(string) error) error {
	if slices.Contains(slices.Collect(maps.Values(s.file.Names())), n.Name) {
		return usage.Errorf(`%s has a peer named %q; choose another name, or first run "wgmux peer remove"`, s.file.Path, n.Name)
	}
	invite, err := s.newInvite(n)
	if err != nil {
		return err
	}
	text, err := s.Relay.render(s.publicKey(), invite, n.Amnezia)
	if err != nil {
		return err
	}
	peer := wgconf.NewPeer{Name: n.Name, PublicKey: invite.PublicKey(), PresharedKey: invite.PresharedKey}
	for _, address := range invite.Addresses {
		peer.AllowedIPs = append(peer.AllowedIPs, netip.PrefixFrom(address.Addr(), address.Addr().BitLen()))
	}
	data, err := s.file.With(peer)
	if err != nil {
		return usage.Errorf("%w", err)
	}

	// The file comes first, so that a kill leaves no peer that it does not show.
	if err := s.write(data); err != nil {
		return err
	}
	if err := s.configure(livePeer(peer)); err != nil {
		return s.undo(peer, err)
	}
	_, relayErr := admin.AskPeers(ctx, admin.SocketPath(s.Relay.Control))
	if err := hand(text); err != nil {
		return s.undo(peer, err)
	}
	s.notef("Added %q to %s, as %s.", n.Name, s.file.Path, AddressList(peer.AllowedIPs))
	s.warnOfSaveConfig()
	if files.OpenToAll(s.file.Path) {
		s.notef("Warning: every user can read %s, which now has a preshared key; %s.", s.file.Path, files.PrivacyAdvice)
	}
	s.noteWhatIsMissing(relayErr)
	return nil
}

func (s *server) publicKey() transport.Key {
	if s.live != nil {
		return transport.Key(s.live.PublicKey)
	}
	return s.file.PublicKey
}

func (s *server) newInvite(n Newcomer) (*link.Invite, error) {
	addresses, err := s.freeAddresses()
	if err != nil {
		return nil, err
	}
	invite := &link.Invite{Addresses: addresses, AllowedIPs: everything, DNS: n.DNS, Keepalive: keepalive}
	if !slices.ContainsFunc(n.DNS, isAddress) { // with only search domains, names would go around the tunnel
		invite.DNS = append([]string{DefaultDNS}, n.DNS...)
	}
	if s.file.MTU < stockMTU {
		invite.MTU = uint16(s.file.MTU)
	}
	private, err := wgtypes.GeneratePrivateKey()
	invite.PrivateKey = transport.Secret(private)
	rand.Read(invite.PresharedKey[:])
	return invite, err
}

func isAddress(item string) bool { return net.ParseIP(item) != nil }

func livePeer(p wgconf.NewPeer) wgtypes.PeerConfig {
	c := wgtypes.PeerConfig{PublicKey: wgtypes.Key(p.PublicKey), PresharedKey: new(wgtypes.Key(p.PresharedKey))}
	for _, prefix := range p.AllowedIPs {
		c.AllowedIPs = append(c.AllowedIPs, net.IPNet{IP: prefix.Addr().AsSlice(), Mask: net.CIDRMask(prefix.Bits(), prefix.Addr().BitLen())})
	}
	return c
}

func (s *server) undo(p wgconf.NewPeer, cause error) error {
	liveErr := s.configure(wgtypes.PeerConfig{PublicKey: wgtypes.Key(p.PublicKey), Remove: true})
	if err := cmp.Or(s.write(s.file.Original), liveErr); err != nil {
		return fmt.Errorf(`%w; nor could %q be taken out again (%w), so run "wgmux peer remove"`, cause, p.Name, err)
	}
	return fmt.Errorf("%w; %q was not added", cause, p.Name)
}

// noteWhatIsMissing says what would keep a newcomer from getting through.
func (s *server) noteWhatIsMissing(relayErr error) {
	forwarding, _ := os.ReadFile("/proc/sys/net/ipv4/ip_forward") // empty off Linux
	switch {
	case s.live == nil:
		s.notef(`The interface %s is not up. Start it with "wg-quick up".`, s.file.Name)
	case strings.TrimSpace(string(forwarding)) == "0":
		s.Note("Warning: this machine forwards no packets, so peers reach only itself, and not the internet.")
	}
	if errors.Is(relayErr, admin.ErrNobody) {
		s.notef("No relay answers at %s. Start it, unless it runs with another --control.", admin.SocketPath(s.Relay.Control))
	}
}
