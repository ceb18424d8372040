package cli

import (
	"cmp"
	"net/netip"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/wgmux/wgmux/internal/config/usage"
	"github.com/wgmux/wgmux/internal/daemon/tunnel"
	"github.com/wgmux/wgmux/internal/engine"
)

// clientFlags are those of proxy, tunnel, up, socks and doctor.
type clientFlags struct {
	commonFlags
	bondFlags
	given     tunnel.Settings // those that need no parsing
	mark      string
	proxy     string
	resolvers []string
	stagger   time.Duration
}

func (c *clientFlags) register(cmd *cobra.Command) {
	c.registerRootless(cmd)
	f := cmd.Flags()
	f.BoolVar(&c.given.KillSwitch, "kill-switch", false, "block all traffic outside the tunnel, even after a crash (Linux)")
	f.BoolVar(&c.given.AllowLAN, "allow-lan", false, "let the local network through the kill switch")
}

// registerRootless leaves out the flags that need an interface.
func (c *clientFlags) registerRootless(cmd *cobra.Command) {
	f := cmd.Flags()
	f.StringArrayVar(&c.given.Via, "via", nil, "a candidate's `URL` (repeatable, in order of preference)")
	c.commonFlags.register(cmd)
	f.StringVar(&c.given.Peer, "peer", "", "which peer of --wireguard is the server: its public `KEY`, or the start of it")
	f.StringVar(&c.mark, "fwmark", "", "mark our sockets with `N`, WireGuard's own FwMark, to keep them out of a full tunnel")
	f.StringVar(&c.proxy, "proxy", "", proxyHelp)
	f.StringArrayVar(&c.resolvers, "resolver", nil, "look host names up at this `IP` (repeatable; default: the system's upstream servers)")
	f.DurationVar(&c.stagger, "stagger", 200*time.Millisecond, "the `TIME` between two candidates' starts; 0 starts all at once")
	f.BoolVar(&c.given.Metered, "metered", false, "stay on a path while it answers, and spend no traffic on testing others")
	c.bondFlags.register(cmd)
	f.StringArrayVar(&c.given.OfferHosts, "offer-host", nil, "let the relay's offers name this `HOST`, besides those of --via (repeatable)")
}

// registerLinkFile is for a command that never asks for a link.
func (c *clientFlags) registerLinkFile(cmd *cobra.Command) {
	cmd.Flags().Var((*paths)(&c.given.LinkFiles), "link-file", "take the candidates, the secret and the server's key from the link in `FILE`")
}

// paths is a flag that may be repeated. A comma in its value is part of a name.
type paths []string

func (p *paths) Set(path string) error {
	if path != "" {
		*p = append(*p, path)
	}
	return nil
}

func (p *paths) String() string { return strings.Join(*p, " ") }
func (*paths) Type() string     { return "string" }

func (c *clientFlags) run(cmd *cobra.Command, front tunnel.Front) error {
	c.given.Front = front
	s, err := c.settings(cmd)
	if err != nil {
		return err
	}
	return tunnel.Run(cmd.Context(), s)
}

func (c *clientFlags) settings(cmd *cobra.Command) (s tunnel.Settings, err error) {
	s = c.given
	s.User = terminal{cmd}
	if s.Common, err = c.commonFlags.settings(cmd); err != nil {
		return s, err
	}
	if c.stagger < 0 || c.stagger > 2*time.Second {
		return s, usage.Bad("stagger", "give a time from 0 to 2s, since WireGuard retries after 5s")
	}
	s.Stagger = cmp.Or(c.stagger, -1) // to a multiplexer, zero means its default
	if s.Resolvers, err = parseResolvers(c.resolvers); err != nil {
		return s, err
	}
	if s.Upstream, err = parseUpstream(c.proxy, s.Logger); err != nil {
		return s, err
	}
	if s.Mark, err = parseMark(c.mark); err != nil {
		return s, err
	}
	if err := checkInterface(s.Interface); err != nil && s.Front != tunnel.Quick { // wg-quick has a stricter rule
		return s, usage.Bad("interface", "%w", err)
	}
	if err := c.checkUplinks(); err != nil {
		return s, err
	}
	s.Uplinks = c.uplinks
	s.Mode, err = engine.ParseMode(c.mode)
	return s, err
}

func parseResolvers(values []string) (servers []netip.AddrPort, _ error) {
	for _, s := range values {
		if addr, err := netip.ParseAddr(s); err == nil {
			servers = append(servers, netip.AddrPortFrom(addr, 53))
			continue
		}
		server, err := netip.ParseAddrPort(s)
		if err != nil || server.Port() == 0 {
			return nil, usage.Bad("resolver", "give an IP address, as in 192.0.2.53 or [2001:db8::53]:5353")
		}
		servers = append(servers, server)
	}
	return servers, nil
}
