//go:build !linux

package cli

import (
	"errors"

	"github.com/spf13/cobra"
)

func (f *upFlags) run(*cobra.Command) error {
	return errors.New(`"wgmux up" needs Linux; here, run "wgmux proxy" and point WireGuard at it`)
}

func takeDown(*cobra.Command, string) (found bool, err error) { return false, nil }
