package wgquick

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"slices"
	"time"

	"github.com/wgmux/wgmux/internal/host/route"
	"github.com/wgmux/wgmux/internal/host/wgdevice"
	"github.com/wgmux/wgmux/internal/wg/wgconf"
	"github.com/wgmux/wgmux/transport"
)

// downLimit bounds a down hook that hangs.
const downLimit = 30 * time.Second

// Check fails if the name is an interface's that [Tunnel.Down] would not remove.
func (t *Tunnel) Check() error {
	if !t.exists() {
		return nil
	}
	if file, err := wgconf.Open(t.path); err == nil {
		if ours, err := t.runs(file); ours || err != nil {
			return err
		}
	}
	return fmt.Errorf(`the interface %s exists already; take it down first, as with "wg-quick down %[1]s"`, t.name)
}

// Prepare writes the derived config, and sets the guard. [Tunnel.Down] must follow.
func (t *Tunnel) Prepare(file *wgconf.File, c wgconf.Changes, log *slog.Logger) error {
	if err := t.write(file, c); err != nil {
		return err
	}
	t.prepared = true
	if err := setGuard(t.name, c.ListenPort, c.FwMark); err != nil {
		log.Warn("no nftables here, so nothing blocks WireGuard's own port if another program points it past the sidecar", "error", err)
	}
	return nil
}

// write replaces the file in one step, so that a crash leaves one that can be read.
func (t *Tunnel) write(file *wgconf.File, c wgconf.Changes) error {
	defer os.Remove(t.path + ".new")
	if err := os.WriteFile(t.path+".new", []byte(file.Derive(c)), 0o600); err != nil {
		return err
	}
	return os.Rename(t.path+".new", t.path)
}

// Up runs wg-quick up.
func (t *Tunnel) Up(ctx context.Context, log *slog.Logger) error { return t.run(ctx, "up", log) }

// Down undoes whatever was done under this name, by this process or a dead one.
// It reports whether there was anything.
func (t *Tunnel) Down(log *slog.Logger) (found bool, err error) {
	file, err := wgconf.Open(t.path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return true, err
	}
	if err := errors.Join(t.removeInterface(file, log), route.Remove(file.FwMark)); err != nil {
		return true, fmt.Errorf(`%w; "wgmux down %s" tries again`, err, t.name)
	}
	removeGuard(t.name)
	return true, os.Remove(t.path)
}

func (t *Tunnel) removeInterface(file *wgconf.File, log *slog.Logger) error {
	run := func(action string) error {
		ctx, cancel := context.WithTimeout(context.Background(), downLimit)
		defer cancel()
		return t.run(ctx, action, log)
	}
	exists := t.exists()
	if exists && !t.prepared {
		if ours, err := t.runs(file); !ours {
			return err // nil if the user has set up another since
		}
	}
	switch {
	case exists:
		if err := run("down"); err != nil {
			log.Warn("taking the interface down without its hooks", "error", err)
		} else if !route.HasRule(file.FwMark) { // they stay if the mark was changed
			return nil
		}
	case !route.HasRule(file.FwMark) && len(file.DNS) == 0:
		return nil // its routes went with it
	}
	if err := t.write(file, withoutHooks(file)); err != nil {
		return err
	}
	// wg-quick removes its rules and its DNS entry only along with an interface.
	if !t.exists() {
		if err := run("up"); err != nil && route.HasRule(file.FwMark) {
			return err
		} else if err != nil {
			return nil //nolint:nilerr // it has failed as it did before, and cleaned up
		}
	}
	return run("down")
}

func withoutHooks(derived *wgconf.File) wgconf.Changes {
	// With no peer chosen, none gets an endpoint.
	return wgconf.Changes{ListenPort: derived.ListenPort, FwMark: derived.FwMark, MTU: derived.MTU, NoHooks: true}
}

func (t *Tunnel) exists() bool {
	_, err := net.InterfaceByName(t.name)
	return err == nil
}

// runs reports whether the interface is the one that was made from derived, and
// not one that the user has made from the original, which sends past loopback.
func (t *Tunnel) runs(derived *wgconf.File) (bool, error) {
	device, err := wgdevice.Read(t.name)
	if errors.Is(err, wgdevice.ErrSilent) {
		return false, fmt.Errorf("read the interface %s: %w", t.name, err)
	} else if err != nil {
		return false, nil //nolint:nilerr // it is of another kind
	}
	if transport.Key(device.PublicKey) == (transport.Key{}) { // stopped before it was configured
		return true, nil
	}
	asDerived := device.ListenPort == int(derived.ListenPort) && device.FirewallMark == int(derived.FwMark)
	return asDerived || slices.ContainsFunc(device.Peers, onLoopback), nil
}
