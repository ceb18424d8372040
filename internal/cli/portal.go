package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/wgmux/wgmux/internal/config/usage"
	"github.com/wgmux/wgmux/internal/daemon/tunnel"
)

const portalAdvice = `For %v, or until the tunnel connects, the HTTP proxy at %s leads past
the tunnel and the kill switch. Nothing else does. Start a fresh browser on it:

  chromium --user-data-dir="$(mktemp -d)" --proxy-server=%[2]s

and open %s
`

func portalCommand() *cobra.Command {
	var control string
	var limit time.Duration
	cmd := &cobra.Command{
		Use:   "portal",
		Short: "Log in to a captive portal, while the kill switch stays closed",
		Long: `Have the running client serve an HTTP proxy on loopback, whose connections go
outside the tunnel. Only a browser that is pointed at it is exposed. The proxy
ends when the tunnel connects, or when the time is up.`,
		Args: noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if limit <= 0 || limit > tunnel.MaxLogin {
				return usage.Bad("for", "give a time of up to %v", tunnel.MaxLogin)
			}
			login, err := tunnel.OpenLogin(cmd.Context(), control, limit)
			if err != nil {
				return err
			}
			page := "any page with http://; no portal has shown itself yet."
			if login.Page != "" {
				page = login.Page
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), portalAdvice, limit, login.Proxy, page)
			return err
		},
	}
	cmd.Flags().DurationVar(&limit, "for", 5*time.Minute, "the `TIME` after which the proxy ends")
	cmd.Flags().StringVar(&control, "control", "", controlHelp)
	return cmd
}
