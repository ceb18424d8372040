package tunnel

import (
	"cmp"
	"context"
	"log/slog"

	"github.com/wgmux/wgmux/internal/daemon/admin"
	"github.com/wgmux/wgmux/internal/daemon/doctor"
	"github.com/wgmux/wgmux/transport"
)

// An instance is what every front has: everything but WireGuard's side.
type instance struct {
	plan   *plan
	host   *host
	listen string
	log    *slog.Logger
	alone  bool // it is the doctor's, and has no WireGuard in front
}

// newInstance checks the settings, and changes nothing on the system.
func (p *plan) newInstance() (*instance, error) {
	if err := p.load(); err != nil {
		return nil, err
	}
	h, err := p.newHost()
	if err != nil {
		return nil, err
	}
	all, err := p.newPeers(h)
	if err != nil {
		return nil, err
	}
	h.peers.Store(&all)
	return &instance{plan: p, host: h, listen: p.Listen, log: p.Logger}, nil
}

func (in *instance) peers() peers { return *in.host.peers.Load() }

// only is for the fronts that have one peer.
func (in *instance) only() *peer { return in.peers()[0] }

func (in *instance) clientKey() transport.Key { return in.peers()[0].env.ClientKeys[0] }

// rekey replaces the peers with ones for another key of this end.
func (in *instance) rekey(key transport.Key) error {
	in.plan.ClientKeys = []transport.Key{key}
	next, err := in.plan.newPeers(in.host)
	if err != nil {
		return err
	}
	in.host.peers.Swap(&next).close()
	next.startOffers()
	poke(in.host.moved) // they may need NAT64
	return nil
}

func (in *instance) close() { in.peers().close() }

// run calls serve with the control socket open. Serve opens the host, once it
// knows that it can start: a taken port should not cut the machine off.
func (p *plan) run(ctx context.Context, serve func(context.Context, *instance) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	in, err := p.newInstance()
	if err != nil {
		return err
	}
	defer in.close()
	in.peers().startOffers()
	examine := func(ctx context.Context, asked doctor.Request) (doctor.Report, error) {
		asked.WireGuard = cmp.Or(asked.WireGuard, p.WireGuard)
		return in.examine(ctx, asked)
	}
	stop, err := admin.Start(admin.Settings{
		Control: p.Control, Metrics: p.Metrics, Status: in.report, Doctor: doctor.Handler(examine), Login: in.loginHandler(ctx),
		DroppedLines: p.DroppedLines, Logger: p.Logger,
	})
	if err != nil {
		return err
	}
	defer stop()
	return in.host.close(serve(ctx, in))
}

func (in *instance) report() admin.Report {
	var reports []admin.Report
	all := in.peers()
	for _, p := range all {
		r := admin.ClientReport(p.client.Status())
		r.Offers = p.engine.Offers().Status()
		if len(all) > 1 {
			r.Peer = p.env.ServerKey.String()
		}
		reports = append(reports, r)
	}
	r := reports[0]
	r.OtherPeers = reports[1:]
	r.Interface = in.host.tunnel
	r.Warnings = in.host.warnings()
	return r
}
