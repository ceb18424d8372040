package tunnel

import (
	"cmp"
	"context"
	"log/slog"

	"github.com/wgmux/wgmux/bypass"
	"github.com/wgmux/wgmux/internal/config"
	"github.com/wgmux/wgmux/internal/daemon/admin"
	"github.com/wgmux/wgmux/internal/daemon/doctor"
	"github.com/wgmux/wgmux/internal/engine"
	"github.com/wgmux/wgmux/multiplexer"
	"github.com/wgmux/wgmux/multiplexer/client"
)

// An instance is what every front has: everything but WireGuard's side.
type instance struct {
	client *client.Client
	engine *engine.Engine // the inside of client
	env    *config.Env
	host   *host
	listen string
	log    *slog.Logger
}

// newInstance checks the settings, and changes nothing on the system.
func (p *plan) newInstance() (*instance, error) {
	env, wg, err := p.load()
	if err != nil {
		return nil, err
	}
	h, err := p.newHost(wg)
	if err != nil {
		return nil, err
	}
	e, err := engine.New(env, engine.Settings{
		Via: p.Via, OfferHosts: p.OfferHosts, Uplinks: p.Uplinks, Upstream: p.Upstream, LinkMTU: h.linkMTU,
		Options: multiplexer.Options{
			Mode: p.Mode, Stagger: p.Stagger, Resolvers: p.Resolvers, StateDir: p.StateDir,
			Firewall: h.allow, Bypass: bypass.Join(p.onSocket, markHook(h.fixedMark)),
		},
	})
	if err != nil {
		return nil, err
	}
	c := (*client.Client)(e)
	h.status = c.Status
	h.offers = e.Offers()
	return &instance{client: c, engine: e, env: env, host: h, listen: p.Listen, log: p.Logger}, nil
}

// run calls serve with the control socket open. Serve opens the host, once it
// knows that it can start: a taken port should not cut the machine off.
func (p *plan) run(ctx context.Context, serve func(context.Context, *instance) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	in, err := p.newInstance()
	if err != nil {
		return err
	}
	defer in.client.Close()
	in.engine.Offers().Start()
	examine := func(ctx context.Context, wireguard string) (doctor.Report, error) {
		return in.examine(ctx, cmp.Or(wireguard, p.WireGuard))
	}
	stop, err := admin.Start(admin.Settings{
		Control: p.Control, Metrics: p.Metrics, Status: in.report, Doctor: doctor.Handler(examine), Logger: p.Logger,
	})
	if err != nil {
		return err
	}
	defer stop()
	return in.host.close(serve(ctx, in))
}

func (in *instance) report() admin.Report {
	r := admin.ClientReport(in.client.Status())
	r.Interface = in.host.tunnel
	r.Warnings = in.host.warnings()
	r.Offers = in.engine.Offers().Status()
	return r
}
