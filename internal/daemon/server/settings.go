package server

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"slices"

	"github.com/wgmux/wgmux/internal/config"
	"github.com/wgmux/wgmux/internal/config/usage"
	"github.com/wgmux/wgmux/internal/daemon"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/relay"
)

// Settings are those of a relay. Most have the meaning of the flag of their name.
type Settings struct {
	daemon.Common
	Forward    string
	Listen     []string
	Offers     []string
	MaxClients int
	LogClients bool
	Mark       *uint32  // nil for WireGuard's own
	Via        []string // the link's URLs, whose pins should match the certificates
	AddressKey string   // the file of the key that signs them for clients

	// Explain, if set, words an error about these settings for the log: it may
	// add where they came from, and hide a key that was given by mistake.
	Explain func(error) error
}

// loaded is what the settings, their files and WireGuard say at one time.
type loaded struct {
	Settings
	env     *config.Env
	forward netip.AddrPort
	peers   []transport.Key // WireGuard's
	mark    uint32

	addressKey transport.Secret
}

func (s Settings) load() (*loaded, error) {
	if len(s.Listen) == 0 {
		return nil, usage.Errorf("--listen is missing; give at least one URL, as in --listen lwo2://:4000")
	}
	if s.MaxClients < 1 {
		return nil, usage.Bad("max-clients", "give a number above 0")
	}
	env, wg, err := s.Load()
	if err != nil {
		return nil, err
	}
	l := &loaded{Settings: s, env: env}
	if l.addressKey, err = daemon.ReadAddressKey(s.AddressKey, env); err != nil {
		return nil, err
	}
	forward := s.Forward
	if wg != nil {
		l.peers = peerKeys(wg)
		l.mark = wg.FwMark
		env.ServerKey = cmp.Or(env.ServerKey, wg.PublicKey)
		env.ClientKeys = slices.Concat(s.ClientKeys, l.peers)
		if forward == "" && wg.ListenPort != 0 {
			forward = fmt.Sprint(":", wg.ListenPort)
		}
	}
	if s.Mark != nil {
		l.mark = *s.Mark
	}
	l.forward, err = ForwardAddress(forward)
	return l, err
}

func (l *loaded) options() relay.Options {
	return relay.Options{
		ServerKey: l.env.ServerKey, ClientKeys: slices.Concat(l.ClientKeys, l.peers), Secrets: l.env.Secrets(),
		MaxClients: l.MaxClients, LogClients: l.LogClients,
	}
}

// ForwardAddress reads the value of the setting "forward".
func ForwardAddress(s string) (netip.AddrPort, error) {
	if s == "" {
		return netip.AddrPort{}, usage.Errorf("--forward is missing; give WireGuard's address, as in 127.0.0.1:51820")
	}
	host, port, err := config.SplitAddress(s, "")
	if err != nil {
		return netip.AddrPort{}, usage.Bad("forward", "%w", err)
	}
	addr, err := net.ResolveUDPAddr("udp", net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port))
	if err != nil {
		return netip.AddrPort{}, usage.Bad("forward", "%w; give an IP address", err)
	}
	return netip.AddrPortFrom(addr.AddrPort().Addr().Unmap(), uint16(addr.Port)), nil
}
