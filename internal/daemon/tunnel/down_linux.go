package tunnel

import (
	"context"
	"errors"
	"log/slog"

	"github.com/wgmux/wgmux/internal/wg/wgquick"
)

// takeDown stops the "wgmux up" of that name, and undoes what a dead one left.
// With no name it stops none, and undoes what any has left.
func takeDown(ctx context.Context, name string, user User, log *slog.Logger) (found bool, failures error) {
	for _, other := range wgquick.Names() {
		var tunnel *wgquick.Tunnel
		var stopped, left bool
		var err error
		switch name {
		case "":
			tunnel, err = wgquick.Claim(other)
		case other:
			tunnel, stopped, err = wgquick.Seize(ctx, name)
		default:
			continue
		}
		if err == nil {
			left, err = tunnel.Down(log)
			tunnel.Release()
		}
		if err == nil && (stopped || left) {
			user.Tell("took down " + other)
		}
		found = true
		failures = errors.Join(failures, err)
	}
	return found, failures
}
