package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/internal/host/netwatch"
	"github.com/wgmux/wgmux/internal/host/procs"
	"github.com/wgmux/wgmux/internal/host/route"
	"github.com/wgmux/wgmux/internal/host/sdnotify"
	"github.com/wgmux/wgmux/internal/wg/wgconf"
	"github.com/wgmux/wgmux/internal/wg/wgquick"
	"github.com/wgmux/wgmux/transport"
)

// A quickTunnel is one run of "wgmux up": a sidecar, and wg-quick in front of it.
type quickTunnel struct {
	*client
	tunnel  *wgquick.Tunnel
	file    *wgconf.File
	changes wgconf.Changes
	detour  *route.Detour
	out     io.Writer
	started bool // wg-quick has succeeded
}

func (q *quickTunnel) serve(ctx context.Context, listen string) error {
	if err := q.tunnel.Check(); err != nil {
		return err
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	defer surviveTerminal(fail)()
	q.detour = route.New(q.host.tunnel, q.host.fixedMark, q.mainRoutes())
	q.host.onAllow = func(allowed []firewall.Endpoint) { q.warn(q.detour.Set(allowed)) }
	wasClosed := q.tunnel.HasKillSwitch()
	err := q.host.open(ctx)
	if err == nil {
		err = q.carry(ctx, fail, listen)
	}
	if !q.started && !wasClosed { // it has guarded nothing yet
		err = errors.Join(err, q.host.liftKillSwitch())
	}
	return err
}

func (q *quickTunnel) warn(err error) {
	if err != nil {
		q.Logger.Warn(err.Error())
	}
}

// surviveTerminal leaves time to clean up when the terminal or a pipe goes.
func surviveTerminal(fail context.CancelCauseFunc) (stop func()) {
	hangUp, brokenPipe := make(chan os.Signal, 1), make(chan os.Signal, 1)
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

func (q *quickTunnel) carry(ctx context.Context, fail context.CancelCauseFunc, listen string) (err error) {
	// Under the kill switch, which is closed by now.
	if left, err := q.tunnel.Down(q.Logger); err != nil {
		return err
	} else if left {
		fmt.Fprintf(q.out, "Took down what an earlier run left of %s.\n", q.host.tunnel)
	}
	// A socket keeps the source address of the route that it first finds, so
	// none may be made between a change of network and its notice.
	m, err := q.newMultiplexer(func(string, syscall.RawConn) error { q.warn(q.detour.Sync()); return nil })
	if err != nil {
		return err
	}
	defer m.Close()
	runner, err := transport.NewLocalSocketRunner(listen, m)
	if err != nil {
		return listenError(err)
	}
	if err := q.derive(runner.Addr()); err != nil {
		runner.Close()
		return err
	}
	defer func() {
		sdnotify.Stopping()
		_, downErr := q.tunnel.Down(q.Logger) // first, since PreDown may use the tunnel
		runner.Close()
		if err = errors.Join(err, downErr, q.detour.Close()); downErr == nil && q.started {
			fmt.Fprintf(q.out, "%s is down.\n", q.host.tunnel)
		}
	}()
	if err := q.tunnel.Prepare(q.file, q.changes, q.Logger); err != nil {
		return err
	}
	go func() {
		defer procs.Follow()()
		if err := runner.Run(); err != nil {
			fail(failure{err})
		}
	}()
	go func() { _ = netwatch.Watch(ctx, func() { q.warn(q.detour.Sync()) }) }() // the multiplexer reports a failure to watch
	if err = q.tunnel.Up(ctx, q.Logger); err == nil {
		q.started = true
		q.warn(q.detour.Sync())
		fmt.Fprintf(q.out, "%s is up, with an MTU of %d. Ctrl-C takes it down.\n", q.host.tunnel, q.changes.MTU)
		sdnotify.Ready(q.host.tunnel + " is up")
		err = q.narrate(ctx)
	}
	if cause, failed := errors.AsType[failure](context.Cause(ctx)); failed {
		return cause
	} else if ctx.Err() != nil {
		return nil
	}
	return err
}
