package server

import (
	"context"
	"errors"
	"slices"

	"github.com/wgmux/wgmux/internal/config"
	"github.com/wgmux/wgmux/internal/config/usage"
	"github.com/wgmux/wgmux/internal/daemon"
	"github.com/wgmux/wgmux/internal/daemon/admin"
	"github.com/wgmux/wgmux/internal/offers"
)

// Check returns what would keep a relay from starting, or from serving. It
// serves nobody, and does not disturb a relay that runs.
func Check(ctx context.Context, settings Settings) error {
	l, err := settings.load()
	if err != nil {
		return err
	}
	defer l.env.Close()
	addresses, err := l.signAddresses(nil)
	if err != nil {
		return err
	}
	if _, err := offers.Gather(l.env, l.Offers, l.Listen, addresses); err != nil {
		return usage.Bad("offer", "%w", err)
	}
	_, markErr := l.usableMark()
	return errors.Join(append(l.faults(), markErr, l.checkListeners(ctx))...)
}

// faults are those that a relay starts in spite of, since they may pass.
func (l *loaded) faults() []error {
	faults := config.StalePins(l.Via, l.Listen)
	if err := daemon.CheckForward(l.forward, l.env.ServerKey); err != nil {
		faults = append(faults, err)
	}
	return faults
}

// checkListeners holds each port until the end, so that two on one port show.
func (l *loaded) checkListeners(ctx context.Context) error {
	sources, err := l.env.Sources(l.Listen)
	if err != nil {
		return daemon.ListenError(err)
	}
	var running []string
	if status, err := admin.AskStatus(ctx, admin.SocketPath(l.Control)); err == nil && status.Relay != nil {
		running = status.Relay.Listeners
	}
	var failures []error
	for _, source := range sources {
		opened, err := l.env.Listen(source.URL)
		if err == nil {
			defer opened.Close()
			continue
		}
		// A port is bound last, so all else about the URL is right.
		if i := slices.Index(running, source.Name); i >= 0 && daemon.IsPortError(err) {
			running = slices.Delete(running, i, i+1)
			continue
		}
		failures = append(failures, daemon.ListenError(err))
	}
	return errors.Join(failures...)
}
