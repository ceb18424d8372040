package tunnel

import (
	"context"
	"errors"
	"log/slog"

	"github.com/wgmux/wgmux/firewall/nftables"
)

// Down stops the "wgmux up" of an interface, and removes the tunnel and kill
// switch that a crash has left of it. With no name, it removes those of any.
func Down(ctx context.Context, name string, user User, log *slog.Logger) error {
	found, err := takeDown(ctx, name, user, log)
	if err != nil && name != "" { // the kill switch stays with its tunnel
		return err
	}
	removed, tablesErr := nftables.Remove(name)
	err = errors.Join(err, tablesErr)
	for _, table := range removed {
		user.Tell("removed nftables table " + table)
	}
	if !found && len(removed) == 0 && err == nil {
		user.Tell("nothing to remove")
	}
	return err
}
