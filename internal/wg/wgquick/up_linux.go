package wgquick

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"slices"

	"github.com/wgmux/wgmux/internal/host/wgdevice"
	"github.com/wgmux/wgmux/internal/wg/wgconf"
)

// Check fails if the name is an interface's that [Tunnel.Down] would not remove.
func (t *Tunnel) Check() error {
	if !t.exists() {
		return nil
	}
	if file, err := wgconf.Open(t.record); err == nil {
		if ours, err := t.runs(file); ours || err != nil {
			return err
		}
	}
	return fmt.Errorf(`the interface %s exists already; take it down first, as with "wg-quick down %[1]s"`, t.name)
}

// Record comes before any change to the network. [Tunnel.Down] must follow.
func (t *Tunnel) Record(file *wgconf.File, c wgconf.Changes) error {
	// In one step, so that a crash leaves a file that can be read.
	if err := os.WriteFile(t.record+unfinished, []byte(file.Derive(c)), 0o600); err != nil {
		return err
	}
	t.recorded = true
	return os.Rename(t.record+unfinished, t.record)
}

// Up runs wg-quick up.
func (t *Tunnel) Up(ctx context.Context, file *wgconf.File, c wgconf.Changes, log *slog.Logger) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := t.run(ctx, "up", file, c, log); err != nil {
		return err
	}
	t.journal("up").add(succeeded)
	return nil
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
	if !hasKey(device) { // stopped before it was configured
		return true, nil
	}
	asDerived := device.ListenPort == int(derived.ListenPort) && device.FirewallMark == int(derived.FwMark)
	return asDerived || slices.ContainsFunc(device.Peers, onLoopback), nil
}
