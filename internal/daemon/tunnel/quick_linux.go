package tunnel

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/wgmux/wgmux/internal/daemon"
	"github.com/wgmux/wgmux/internal/host/netwatch"
	"github.com/wgmux/wgmux/internal/host/procs"
	"github.com/wgmux/wgmux/internal/host/route"
	"github.com/wgmux/wgmux/internal/host/sdnotify"
	"github.com/wgmux/wgmux/internal/wg/wgconf"
	"github.com/wgmux/wgmux/internal/wg/wgquick"
)

// A quickTunnel is one run of "wgmux up": a sidecar, and wg-quick in front of it.
type quickTunnel struct {
	*instance
	tunnel  *wgquick.Tunnel
	file    *wgconf.File
	changes wgconf.Changes
	detour  *route.Detour
	user    User
	started bool // wg-quick has succeeded
}

func (q *quickTunnel) serve(ctx context.Context) error {
	if err := q.tunnel.Check(); err != nil {
		return err
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	defer surviveTerminal(fail)()
	wasClosed := q.tunnel.HasKillSwitch()
	err := q.host.open(ctx)
	if err == nil {
		err = q.carry(ctx, fail)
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

// surviveTerminal leaves time to clean up when the terminal or a pipe goes.
func surviveTerminal(fail context.CancelCauseFunc) (stop func()) {
	hangUp := make(chan os.Signal, 1)
	brokenPipe := make(chan os.Signal, 1)
	signal.Notify(brokenPipe, syscall.SIGPIPE) // hooks would inherit Ignore
	if !signal.Ignored(syscall.SIGHUP) {       // as under nohup
		signal.Notify(hangUp, syscall.SIGHUP)
	}
	go func() {
		for range hangUp {
			fail(failure{errors.New("stopped by SIGHUP, as when the terminal is closed")})
		}
	}()
	return func() {
		signal.Stop(hangUp)
		close(hangUp)
	}
}

// A failure is a cause for stopping other than the user's wish.
type failure struct{ error }

func (q *quickTunnel) carry(ctx context.Context, fail context.CancelCauseFunc) (err error) {
	// Under the kill switch, which is closed by now.
	left, err := q.tunnel.Down(q.log)
	if err != nil {
		return err
	}
	if left {
		q.user.Tell(fmt.Sprintf("Took down what an earlier run left of %s.", q.host.tunnel))
	}
	runner, err := q.client.Listen(q.listen)
	if err != nil {
		return daemon.ListenError(err)
	}
	if err := q.derive(runner.Addr()); err != nil {
		runner.Close()
		return err
	}
	defer func() {
		sdnotify.Stopping()
		_, downErr := q.tunnel.Down(q.log) // first, since PreDown may use the tunnel
		runner.Close()
		err = errors.Join(err, downErr, q.detour.Close())
		if downErr == nil && q.started {
			q.user.Tell(fmt.Sprintf("%s is down.", q.host.tunnel))
		}
	}()
	if err := q.tunnel.Prepare(q.file, q.changes, q.log); err != nil {
		return err
	}
	go func() {
		defer procs.Follow()()
		if err := runner.Run(); err != nil {
			fail(failure{err})
		}
	}()
	go func() { _ = netwatch.Watch(ctx, func() { q.warn(q.detour.Sync()) }) }() // the multiplexer reports a failure to watch
	if err = q.tunnel.Up(ctx, q.log); err == nil {
		q.started = true
		q.warn(q.detour.Sync())
		q.user.Tell(fmt.Sprintf("%s is up, with an MTU of %d. Ctrl-C takes it down.", q.host.tunnel, q.changes.MTU))
		sdnotify.Ready(q.host.tunnel + " is up")
		err = q.narrate(ctx)
	}
	if cause, failed := errors.AsType[failure](context.Cause(ctx)); failed {
		return cause
	}
	if ctx.Err() != nil {
		return nil
	}
	return err
}
