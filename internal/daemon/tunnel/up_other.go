//go:build !linux

package tunnel

import (
	"context"
	"errors"
	"log/slog"
)

func (*plan) runQuick(context.Context) error {
	return errors.New(`"wgmux up" needs Linux; here, run "wgmux proxy" and point WireGuard at it`)
}

func takeDown(context.Context, string, User, *slog.Logger) (found bool, err error) { return false, nil }
