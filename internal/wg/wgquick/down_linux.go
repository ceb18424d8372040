package wgquick

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/wgmux/wgmux/internal/host/route"
	"github.com/wgmux/wgmux/internal/wg/wgconf"
)

// downLimit bounds the down hooks.
const downLimit = 30 * time.Second

// Hurry leaves each further down hook only a moment. It may run concurrently with the rest.
func (t *Tunnel) Hurry() { t.hurry() }

// Down undoes whatever was done under this name, by this process or a dead one.
// It reports whether there was anything.
func (t *Tunnel) Down(log *slog.Logger) (found bool, err error) { return t.down(true, log) }

// Abandon is Down for a tunnel that has failed. It leaves the down hooks to a
// later Down, since they may open a kill switch of the user's own.
func (t *Tunnel) Abandon(log *slog.Logger) (found bool, err error) { return t.down(false, log) }

func (t *Tunnel) down(withHooks bool, log *slog.Logger) (found bool, err error) {
	file, err := wgconf.Open(t.record)
	if errors.Is(err, fs.ErrNotExist) {
		t.removeFiles() // a reboot keeps those under /etc
		return false, nil
	} else if err != nil {
		return true, err
	}
	if !t.recorded {
		t.awaitOrphan()
	}
	ours := true
	if t.exists() && !t.recorded {
		ours, err = t.runs(file) // the user may have set up another since
	}
	if ours {
		err = t.removeInterface(file, withHooks, log)
	}
	if err := errors.Join(err, route.Remove(file.FwMark)); err != nil {
		return true, fmt.Errorf(`%w; "wgmux down %s" tries again`, err, t.name)
	}
	t.removeTables(ours)
	if !withHooks && len(t.dueHooks(file)) > 0 {
		return true, fmt.Errorf(`what the hooks have set up stays; "wgmux down %s" runs the down hooks`, t.name)
	}
	t.removeFiles()
	return true, nil
}

// dueHooks returns the down hooks that have not begun, if there is anything for them to undo.
func (t *Tunnel) dueHooks(file *wgconf.File) []wgconf.Hook {
	down := slices.DeleteFunc(file.Commands(), wgconf.Hook.IsUp)
	up := slices.DeleteFunc(file.Commands(), func(h wgconf.Hook) bool { return !h.IsUp() })
	begun := len(t.notBegun(up, t.journal("up"))) < len(up)
	if !begun && !t.exists() && !strings.Contains(t.journal("up").read(), succeeded) {
		return nil
	}
	return t.notBegun(down, t.journal("down"))
}

func (t *Tunnel) removeInterface(file *wgconf.File, withHooks bool, log *slog.Logger) error {
	var hooks []wgconf.Hook
	if withHooks {
		hooks = t.dueHooks(file)
	}
	// wg-quick gives up at the first hook that fails, so it is run again for the rest.
	ctx, cancel := context.WithTimeout(t.hurried, downLimit)
	defer cancel()
	var err error
	for more := t.exists() || len(hooks) > 0 || t.mayHaveDNS(file); more; {
		err = t.runDown(ctx, file, hooks, log)
		if err == nil || len(hooks) == 0 {
			break
		}
		log.Warn("going on past a down hook that failed", "error", err)
		rest := t.dueHooks(file)
		if len(rest) >= len(hooks) { // it did not get as far as a hook
			rest = nil
		}
		hooks = rest
		more = t.exists() || len(hooks) > 0
	}
	if t.exists() {
		return err
	}
	if !file.RoutesByMark() {
		return nil
	}
	err = route.RemoveQuickRules(file.FwMark)
	if strings.Contains(t.journal("up").read(), "rule delete table main suppress_prefixlength") { // as a failed start does
		err = errors.Join(err, route.CompleteQuickRules())
	}
	return err
}

func (t *Tunnel) mayHaveDNS(file *wgconf.File) bool {
	return len(file.DNS) > 0 && !strings.Contains(t.journal("down").read(), succeeded)
}

// runDown keeps wg-quick from removing routing rules, since it would take those
// of other tunnels too.
func (t *Tunnel) runDown(ctx context.Context, file *wgconf.File, hooks []wgconf.Hook, log *slog.Logger) error {
	// With no sidecars, no peer gets an endpoint.
	c := wgconf.Changes{ListenPort: file.ListenPort, FwMark: file.FwMark, MTU: file.MTU, NoRoutes: true}
	unhurried, cancel := context.WithTimeout(context.Background(), downLimit)
	defer cancel()
	if !t.exists() { // it runs hooks, and removes its DNS entry, only along with an interface
		if err := t.run(unhurried, "up", file, c, log); err != nil {
			return err
		}
	}
	if len(hooks) == 0 {
		ctx = unhurried
	}
	c.Hooks = hooks
	if err := t.run(ctx, "down", file, c, log); err != nil {
		return err
	}
	t.journal("down").add(succeeded)
	return nil
}
