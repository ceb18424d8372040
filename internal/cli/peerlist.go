//go:build !small

package cli

import (
	"cmp"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/wgmux/wgmux/internal/cli/table"
	"github.com/wgmux/wgmux/internal/daemon"
	"github.com/wgmux/wgmux/internal/daemon/people"
)

func peerListCommand() *cobra.Command {
	var relay relayFlag
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "list WGCONF",
		Short:   "Show each person's address, last handshake, traffic and path",
		Example: "  wgmux peer list wg0",
		Args:    oneWireGuard,
		RunE: func(cmd *cobra.Command, args []string) error {
			all, err := people.List(cmd.Context(), relay.settingsIfAny(cmd, args[0]))
			if err != nil {
				return err
			}
			if asJSON {
				return printJSON(cmd.OutOrStdout(), all)
			}
			return printPeople(cmd.OutOrStdout(), all)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	relay.register(cmd, daemon.ConfigDir+"/NAME.conf, for WGCONF's name")
	return cmd
}

func printPeople(out io.Writer, all []people.Person) error {
	var t table.Table
	t.Row("NAME", "ADDRESS", "HANDSHAKE", "RECEIVED", "SENT", "PATH")
	for _, p := range all {
		handshake := "never"
		if !p.LastHandshake.IsZero() {
			handshake = fmt.Sprint(time.Since(p.LastHandshake).Truncate(time.Second), " ago")
		}
		t.Row(cmp.Or(p.Name, p.PublicKey.String()), people.AddressList(p.Addresses), handshake, byteCount(p.Received), byteCount(p.Sent), cmp.Or(p.Path, "-"))
	}
	return t.Print(out)
}

func byteCount(n int64) string {
	text := fmt.Sprint(n, " B")
	size := float64(n)
	for _, unit := range []string{"KiB", "MiB", "GiB", "TiB"} {
		size /= 1024
		if size >= 1 {
			text = fmt.Sprintf("%.1f %s", size, unit)
		}
	}
	return text
}
