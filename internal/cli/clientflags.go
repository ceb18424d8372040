package cli

import (
	"cmp"
	"errors"
	"net/netip"
	"time"

	"github.com/spf13/cobra"

	"github.com/wgmux/wgmux/internal/config"
	"github.com/wgmux/wgmux/internal/config/usage"
	"github.com/wgmux/wgmux/internal/offers"
	"github.com/wgmux/wgmux/internal/wg/wgconf"
	"github.com/wgmux/wgmux/multiplexer"
	"github.com/wgmux/wgmux/transport"
)

// clientFlags are those of proxy and tunnel.
type clientFlags struct {
	commonFlags
	via        []string
	peer       string
	mark       string
	tunnel     string
	killSwitch bool
	allowLAN   bool
	resolvers  []string
	stagger    time.Duration
	bondFlags
	offerHosts []string
	linkSecret transport.Secret // for want of --secret-file
}

func (c *clientFlags) register(cmd *cobra.Command) {
	f := cmd.Flags()
	f.StringArrayVar(&c.via, "via", nil, "a candidate's `URL` (repeatable, in order of preference)")
	c.commonFlags.register(cmd)
	f.StringVar(&c.peer, "peer", "", "which peer of --wireguard is the server: its public `KEY`, or the start of it")
	f.StringVar(&c.mark, "fwmark", "", "mark our sockets with `N`, WireGuard's own FwMark, to keep them out of a full tunnel")
	f.BoolVar(&c.killSwitch, "kill-switch", false, "block all traffic outside the tunnel, even after a crash (Linux)")
	f.BoolVar(&c.allowLAN, "allow-lan", false, "let the local network through the kill switch")
	f.StringArrayVar(&c.resolvers, "resolver", nil, "look host names up at this `IP` (repeatable; default: the system's upstream servers)")
	f.DurationVar(&c.stagger, "stagger", 200*time.Millisecond, "the `TIME` between two candidates' starts; 0 starts all at once")
	c.bondFlags.register(cmd)
	f.StringArrayVar(&c.offerHosts, "offer-host", nil, "let the relay's offers name this `HOST`, besides those of --via (repeatable)")
}

// newClient checks the flags, and changes nothing on the system.
func (c *clientFlags) newClient(cmd *cobra.Command) (_ *client, err error) {
	if len(c.via) == 0 {
		return nil, usage.Errorf("--via is missing; give at least one URL, as in --via lwo2://192.0.2.1:4000")
	}
	env, wg, err := c.load(cmd)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			env.Close()
		}
	}()
	env.Secret = cmp.Or(env.Secret, c.linkSecret)
	if err := c.completeKeys(env, wg); err != nil {
		return nil, err
	}
	cl := &client{Env: env, options: multiplexer.Options{
		ClientKey: env.ClientKeys[0], ServerKey: env.ServerKey, Secret: env.Secret,
		Stagger: cmp.Or(c.stagger, -1), PathMTU: c.pathMTU, WatchNetwork: true, StateDir: c.stateDir, Logger: env.Logger,
	}}
	if c.stagger < 0 || c.stagger > 2*time.Second {
		return nil, usage.Bad("stagger", "give a time from 0 to 2s, since WireGuard retries after 5s")
	}
	if cl.options.Resolvers, err = parseResolvers(c.resolvers); err != nil {
		return nil, err
	}
	if cl.host, err = c.newHost(cl, wg); err != nil {
		return nil, err
	}
	if cl.candidates, err = env.Candidates(c.via); err != nil {
		return nil, usage.Bad("via", "%w", err)
	}
	if cl.options.Mode, err = c.parseMode(cl); err != nil {
		return nil, err
	}
	cl.offers, err = offers.NewClient(env, offers.Options{
		Via: c.via, Own: cl.candidates, Hosts: c.offerHosts, StateDir: c.stateDir, LinkMTU: cl.host.linkMTU, Arrange: c.overUplinks,
	})
	if err == nil && len(c.offerHosts) > 0 && !cl.offers.Enabled() {
		err = errors.New("a client takes offers only with --trust and --secret-file; give those too")
	}
	if err != nil {
		return nil, usage.Bad("offer-host", "%w", err)
	}
	cl.options.OnCatalogue, cl.candidates = cl.offers.OnCatalogue, c.overUplinks(cl.candidates)
	// Status has something to show before the first real one exists.
	idle, err := multiplexer.New(cl.candidates, multiplexer.Options{ClientKey: cl.options.ClientKey, PathMTU: c.pathMTU})
	if err != nil {
		return nil, usage.Bad("via", "%w", err)
	}
	idle.Close()
	cl.multiplexer.Store(idle)
	return cl, nil
}

func parseResolvers(values []string) (servers []netip.AddrPort, _ error) {
	for _, s := range values {
		server, err := netip.ParseAddrPort(s)
		if addr, bare := netip.ParseAddr(s); bare == nil {
			server, err = netip.AddrPortFrom(addr, 53), nil
		}
		if err != nil || server.Port() == 0 {
			return nil, usage.Bad("resolver", "give an IP address, as in 192.0.2.53 or [2001:db8::53]:5353")
		}
		servers = append(servers, server)
	}
	return servers, nil
}

// completeKeys takes from WireGuard's settings the keys that no flag gave.
func (c *clientFlags) completeKeys(env *config.Env, wg *wgconf.Config) error {
	if c.peer != "" && env.ServerKey != (transport.Key{}) {
		return usage.Errorf("--peer and --server-key both name the server; give one of them")
	}
	if wg != nil && len(env.ClientKeys) == 0 && wg.PublicKey != (transport.Key{}) {
		env.ClientKeys = []transport.Key{wg.PublicKey}
	}
	if wg != nil && env.ServerKey == (transport.Key{}) {
		peer, err := wg.Peer(c.peer)
		if err != nil {
			return usage.Bad("wireguard", "%w", err)
		}
		env.ServerKey = peer.PublicKey
	}
	switch {
	case wg == nil && c.peer != "":
		return usage.Errorf("--peer picks among the peers of --wireguard; give that too, or use --server-key")
	case len(env.ClientKeys) > 1:
		return usage.Bad("client-key", "a client has one key; give it once")
	case len(env.ClientKeys) == 0 && wg != nil:
		return usage.Bad("wireguard", "%s has no private key to derive the public one from; add --client-key", c.wireguard)
	case len(env.ClientKeys) == 0:
		return usage.Errorf("--client-key is missing; give this end's public key, or --wireguard NAME|FILE")
	case env.ServerKey == transport.Key{}:
		return usage.Errorf("--server-key is missing; give the server's public key, or --wireguard NAME|FILE")
	case env.ServerKey == env.ClientKeys[0]:
		return usage.Errorf("--client-key and --server-key are the same; give each end's own public key")
	}
	return nil
}

func (c *clientFlags) newHost(cl *client, wg *wgconf.Config) (*host, error) {
	h := &host{client: cl, log: cl.Logger, tunnel: c.tunnel, killSwitch: c.killSwitch, allowLAN: c.allowLAN}
	if wg != nil {
		h.tunnel, h.fixedMark = cmp.Or(h.tunnel, wg.Name), wg.FwMark
	}
	if c.mark != "" {
		var err error
		if h.fixedMark, err = wgconf.ParseMark(c.mark); err != nil {
			return nil, usage.Bad("fwmark", "%w", err)
		}
	}
	if err := checkInterface(c.tunnel); err != nil {
		return nil, usage.Bad("interface", "%w", err)
	}
	switch {
	case c.allowLAN && !c.killSwitch:
		return nil, usage.Errorf("--allow-lan is an exception to --kill-switch; give that too")
	case c.killSwitch && h.fixedMark == 0 && h.tunnel == "":
		return nil, usage.Errorf("--kill-switch needs a mark and the tunnel's name; give --fwmark N and --interface NAME, or --wireguard with a FwMark")
	case c.killSwitch && h.fixedMark == 0:
		return nil, usage.Errorf("--kill-switch needs a mark; give --fwmark N, and set the same FwMark in WireGuard's config")
	case c.killSwitch && h.tunnel == "":
		return nil, usage.Errorf("--kill-switch needs the tunnel's name; give --interface NAME or --wireguard NAME|FILE")
	}
	return h, nil
}
