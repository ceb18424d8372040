package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/internal/detour"
	"github.com/wgmux/wgmux/internal/netwatch"
	"github.com/wgmux/wgmux/internal/sdnotify"
	"github.com/wgmux/wgmux/internal/wgconf"
	"github.com/wgmux/wgmux/internal/wgquick"
	"github.com/wgmux/wgmux/transport"
)

const (
	keepalive = 25 // seconds; it also makes WireGuard handshake at once
	leastIPv6 = 1280
)

// A quickTunnel is one run of "wgmux up": a sidecar, and wg-quick in front of it.
type quickTunnel struct {
	*client
	tunnel  *wgquick.Tunnel
	file    *wgconf.File
	changes wgconf.Changes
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
	around := detour.New(q.host.tunnel, q.host.fixedMark, q.mainRoutes())
	warn := func(err error) {
		if err != nil {
			q.Logger.Warn(err.Error())
		}
	}
	q.host.onAllow = func(allowed []firewall.Endpoint) { warn(around.Set(allowed)) }
	// A socket keeps the source address of the route that it first finds, so
	// none may be made between a change of network and its notice.
	m, err := q.newMultiplexer(func(string, syscall.RawConn) error { warn(around.Sync()); return nil })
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
		if err = errors.Join(err, downErr, around.Close()); downErr == nil && q.started {
			fmt.Fprintf(q.out, "%s is down.\n", q.host.tunnel)
		}
	}()
	if err := q.tunnel.Prepare(q.file, q.changes, q.Logger); err != nil {
		return err
	}
	go func() {
		if err := runner.Run(); err != nil {
			fail(failure{err})
		}
	}()
	go func() { _ = netwatch.Watch(ctx, func() { warn(around.Sync()) }) }() // the multiplexer reports a failure to watch
	if err = q.tunnel.Up(ctx, q.Logger); err == nil {
		q.started = true
		warn(around.Sync())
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

// mainRoutes returns the routes of wg-quick's that take marked packets too.
func (q *quickTunnel) mainRoutes() (prefixes []netip.Prefix) {
	for _, p := range q.file.Peers {
		if slices.Contains([]string{"", "auto", "main"}, q.file.Table) {
			prefixes = append(prefixes, p.AllowedIPs...)
		}
	}
	return slices.DeleteFunc(prefixes, func(p netip.Prefix) bool { return p.Bits() == 0 })
}

// derive settles what changes in the config, and says what the user may miss.
func (q *quickTunnel) derive(sidecar netip.AddrPort) error {
	f := q.file
	q.changes = wgconf.Changes{
		Peer: q.ServerKey, Endpoint: sidecar, Keepalive: keepalive, ListenPort: f.ListenPort, FwMark: q.host.fixedMark,
		MTU: min(q.status().MTU, cmp.Or(f.MTU, q.status().MTU)),
	}
	if f.ListenPort == 0 || f.ListenPort == sidecar.Port() { // the guard must know it beforehand
		socket, err := net.ListenUDP("udp", nil)
		if err != nil {
			return err
		}
		q.changes.ListenPort = socket.LocalAddr().(*net.UDPAddr).AddrPort().Port()
		socket.Close()
	}
	prefixes := slices.Clone(f.Addresses)
	for _, p := range f.Peers {
		if prefixes = append(prefixes, p.AllowedIPs...); p.PublicKey != q.ServerKey {
			q.Logger.Warn("this peer is out of reach, since its packets would go undisguised", "peer", p.PublicKey)
		}
	}
	if slices.ContainsFunc(prefixes, func(p netip.Prefix) bool { return p.Addr().Is6() }) {
		q.changes.MTU = max(q.changes.MTU, leastIPv6) // or Linux takes IPv6 off the link
	}
	if f.SaveConfig {
		fmt.Fprintf(q.out, "SaveConfig is off for this run, so that %s stays as it is.\n", f.Path)
	}
	var hooks []string
	for _, hook := range f.Hooks {
		hooks = append(hooks, hook.When)
	}
	if len(hooks) > 0 {
		fmt.Fprintf(q.out, "wg-quick runs the hooks in %s as root: %s.\n", f.Path, strings.Join(slices.Compact(hooks), ", "))
	}
	return nil
}
