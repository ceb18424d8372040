package cli

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"slices"

	"github.com/spf13/cobra"

	"github.com/wgmux/wgmux/internal/config"
	"github.com/wgmux/wgmux/internal/config/usage"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/relay"
)

// relaySettings are what the flags, their files and WireGuard say at one time.
type relaySettings struct {
	*relayFlags
	env     *config.Env
	forward netip.AddrPort
	named   []transport.Key // by --client-key
	peers   []transport.Key // of --wireguard
}

func (f *relayFlags) read(cmd *cobra.Command) (*relaySettings, error) {
	if len(f.listen) == 0 {
		return nil, usage.Errorf("--listen is missing; give at least one URL, as in --listen lwo2://:4000")
	}
	if f.maxClients < 1 {
		return nil, usage.Bad("max-clients", "give a number above 0")
	}
	env, wg, err := f.load(cmd)
	if err != nil {
		return nil, err
	}
	s, forward := &relaySettings{relayFlags: f, env: env, named: env.ClientKeys}, f.forward
	if wg != nil {
		s.peers = peerKeys(wg)
		env.ServerKey, env.ClientKeys = cmp.Or(env.ServerKey, wg.PublicKey), slices.Concat(s.named, s.peers)
		if forward == "" && wg.ListenPort != 0 {
			forward = fmt.Sprint(":", wg.ListenPort)
		}
	}
	s.forward, err = forwardAddress(forward)
	return s, err
}

func (s *relaySettings) options() relay.Options {
	return relay.Options{
		ServerKey: s.env.ServerKey, ClientKeys: slices.Concat(s.named, s.peers), Secrets: s.env.Secrets(),
		MaxClients: s.maxClients, LogClients: s.logClients,
	}
}

func forwardAddress(s string) (netip.AddrPort, error) {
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
