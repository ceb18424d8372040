package cli

import (
	"context"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/wgmux/wgmux/bypass"
	"github.com/wgmux/wgmux/internal/config"
	"github.com/wgmux/wgmux/internal/offers"
	"github.com/wgmux/wgmux/multiplexer"
	"github.com/wgmux/wgmux/transport"
)

// A client is what proxy and tunnel share: everything but WireGuard's side.
type client struct {
	*config.Env
	candidates []transport.Candidate
	options    multiplexer.Options
	host       *host
	offers     *offers.Client
	// The one in use, or the last. A tunnel makes one each time it comes up.
	multiplexer atomic.Pointer[multiplexer.Multiplexer]
}

// newMultiplexer makes the one that status will show. The hook may be nil.
func (c *client) newMultiplexer(hook bypass.Hook) (*multiplexer.Multiplexer, error) {
	o := c.options
	o.Bypass, o.Firewall = bypass.Join(hook, c.host.bypass()), c.host.firewall.Hook()
	m, err := multiplexer.New(c.candidates, o)
	if err == nil {
		c.offers.Attach(m)
		c.multiplexer.Store(m)
	}
	return m, err
}

// status has the MTU to advise, which may leave room for offers.
func (c *client) status() multiplexer.Status {
	s := c.multiplexer.Load().Status()
	s.MTU = c.offers.MTU(s.MTU)
	return s
}

// run calls serve with the control socket open. Serve opens the host, once it
// knows that it can start: a taken port should not cut the machine off.
func (c *clientFlags) run(cmd *cobra.Command, serve func(context.Context, *client) error) error {
	ctx, cancel := context.WithCancel(cmd.Context())
	defer cancel()
	cl, err := c.newClient(cmd)
	if err != nil {
		return err
	}
	defer cl.Close()
	cl.offers.Start()
	defer cl.offers.Close()
	stop, err := c.publish(cl.Logger, cl.report, cl.serveDoctor(c.wireguard))
	if err != nil {
		return err
	}
	defer stop()
	return cl.host.close(serve(ctx, cl))
}
