package tunnel

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"sync"

	"github.com/wgmux/wgmux/firewall"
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
	err := q.host.open(ctx)
	if err == nil {
		err = q.clearAway() // under the kill switch, which is closed by now
	}
	if err == nil {
		err = q.carry(ctx)
	}
	if !q.started && !wasClosed { // it has guarded nothing yet
		err = errors.Join(err, q.host.liftKillSwitch())
	}
	return err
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
	defer func() { err = errors.Join(err, q.takeDown(err)) }()
	if err := q.derive(); err != nil {
		return err
	}
	if err := q.tunnel.Record(q.file, q.changes); err != nil {
		return err
	}
	go func() { _ = netwatch.Watch(ctx, func() { q.warn(q.detour.Sync()) }) }() // the multiplexer reports a failure to watch
	q.findDirect(ctx)
	q.letOut(q.changes.Direct)
	if err = q.bringUp(ctx); err == nil {
		q.started = true
		q.warn(q.detour.Sync())
		q.user.Tell(fmt.Sprintf("%s is up, with an MTU of %d. Ctrl-C takes it down.", q.host.tunnel, q.changes.MTU))
		sdnotify.Ready(q.host.tunnel + " is up")
		err = q.watch(ctx)
	}
	if cause, failed := errors.AsType[failure](context.Cause(ctx)); failed {
		return cause
	}
	if ctx.Err() != nil {
		return nil
	}
	return err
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
