package tunnel

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"sync"

	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/internal/host/garbage"
	"github.com/wgmux/wgmux/internal/host/netwatch"
	"github.com/wgmux/wgmux/internal/host/procs"
	"github.com/wgmux/wgmux/internal/host/route"
	"github.com/wgmux/wgmux/internal/host/sdnotify"
	"github.com/wgmux/wgmux/internal/wg/wgconf"
	"github.com/wgmux/wgmux/internal/wg/wgquick"
)

// A quickTunnel is one run of "wgmux up": sidecars, and wg-quick in front of them.
type quickTunnel struct {
	*instance
	tunnel *wgquick.Tunnel
	file   *wgconf.File
	detour *route.Detour
	user   User
	fail   context.CancelCauseFunc

	sidecars    *sidecars
	changes     wgconf.Changes
	direct      []netip.AddrPort // of the peers that have no link
	allowDirect firewall.Hook
	started     bool // wg-quick has succeeded
}

func (q *quickTunnel) serve(ctx context.Context) error {
	ctx, q.fail = context.WithCancelCause(ctx)
	defer q.fail(nil)
	defer q.handleSignals()()
	if err := q.tunnel.Check(); err != nil {
		return err
	}
	q.allowDirect = q.host.firewall.Hook()
	wasClosed := q.tunnel.HasKillSwitch()
	err := q.open(ctx, wasClosed)
	if err == nil {
		err = q.carry(ctx)
	}
	if !q.started && !wasClosed { // it has guarded nothing yet
		err = errors.Join(err, q.host.liftKillSwitch())
	}
	return err
}

// open takes down what a crash has left only once the kill switch is closed.
func (q *quickTunnel) open(ctx context.Context, wasClosed bool) error {
	if !q.host.killSwitch {
		if err := q.clearAway(); err != nil {
			return err
		}
	}
	if !wasClosed {
		q.lookUpEarly(ctx)
	}
	if err := q.host.open(ctx); err != nil {
		return err
	}
	if wasClosed && !q.host.killSwitch {
		q.host.notice("kill switch", fmt.Sprintf(`an earlier run's kill switch blocks this one; give --kill-switch, or stop and run "wgmux down %s"`, q.host.tunnel))
	}
	return q.clearAway()
}

func (q *quickTunnel) warn(err error) {
	if err != nil {
		q.log.Warn(err.Error())
	}
}

func (q *quickTunnel) clearAway() error {
	left, err := q.tunnel.Down(q.log)
	if left && err == nil {
		q.user.Tell(fmt.Sprintf("Took down what an earlier run left of %s.", q.host.tunnel))
	}
	return err
}

func (q *quickTunnel) openSidecars() error {
	next, err := openSidecars(q.peers(), q.listen, func(err error) { q.fail(failure{err}) })
	if err == nil {
		q.sidecars = next
	}
	return err
}

func (q *quickTunnel) carry(ctx context.Context) (err error) {
	if err := q.openSidecars(); err != nil {
		return err
	}
	defer procs.Follow()()
	defer garbage.Follow()()
	defer func() { err = errors.Join(err, q.takeDown(err)) }()
	if err := q.derive(); err != nil {
		return err
	}
	if err := q.tunnel.Record(q.file, q.changes); err != nil {
		return err
	}
	q.host.followNAT64(ctx)
	q.changes.MTU = q.mtu() // which NAT64 lowers
	q.findDirect(ctx)
	q.letOut(q.changes.Direct)
	err = q.run(ctx)
	if cause, failed := errors.AsType[failure](context.Cause(ctx)); failed {
		return cause
	}
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// run returns once nothing repairs the network any more.
func (q *quickTunnel) run(ctx context.Context) error {
	var helpers sync.WaitGroup
	defer helpers.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	changed := make(chan struct{}, 1)
	helpers.Go(func() {
		_ = netwatch.Watch(ctx, func() { // the multiplexer reports a failure to watch
			q.warn(q.detour.Sync())
			poke(changed)
		})
	})
	audit, err := route.NewAudit(q.host.tunnel)
	if err != nil {
		return err
	}
	if err := q.bringUp(ctx); err != nil {
		return err
	}
	q.started = true
	q.warn(q.detour.Sync())
	inspector, err := q.newInspector(audit)
	if err != nil {
		return err
	}
	q.host.ownMTU(q.host.tunnel, q.leastMTU(), q.changes.MTU)
	q.user.Tell(fmt.Sprintf("%s is up, with an MTU of %d. Ctrl-C takes it down.", q.host.tunnel, q.changes.MTU))
	sdnotify.Ready(q.host.tunnel + " is up")
	if q.host.allowLAN {
		q.notePublicLAN()
	}
	helpers.Go(func() { inspector.run(ctx, changed) })
	helpers.Go(func() { q.watchForPortal(ctx) })
	return q.watch(ctx)
}

func (q *quickTunnel) bringUp(ctx context.Context) error {
	changes := q.changes
	if q.clientKey() == unknownKey {
		changes.Sidecars = nil // until there is a key to disguise its packets with
	}
	var waiting sync.WaitGroup
	defer waiting.Wait()
	running, done := context.WithCancel(ctx)
	defer done()
	waiting.Go(func() { q.awaitKey(running) })
	return q.tunnel.Up(ctx, q.file, changes, q.log)
}

func (q *quickTunnel) takeDown(cause error) error {
	sdnotify.Stopping()
	down := q.tunnel.Down
	if errors.Is(cause, wgquick.ErrGone) {
		down = q.tunnel.Abandon
	}
	_, err := down(q.log) // first, since PreDown may use the tunnel
	q.sidecars.close()
	if err == nil && q.started {
		q.user.Tell(fmt.Sprintf("%s is down.", q.host.tunnel))
	}
	return errors.Join(err, q.detour.Close())
}
