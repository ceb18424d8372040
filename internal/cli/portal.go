package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/wgmux/wgmux/internal/daemon/tunnel"
)

const portalAdvice = `For %v minutes, or until the tunnel connects, the HTTP proxy at %s leads past
the tunnel and the kill switch. Nothing else does. Start a fresh browser on it:

  chromium --user-data-dir="$(mktemp -d)" --proxy-server=%[2]s

and open %s
`

func portalCommand() *cobra.Command {
	var control string
	cmd := &cobra.Command{
		Use:   "portal",
		Short: "Log in to a captive portal, while the kill switch stays closed",
		Long: `Have the running client serve an HTTP proxy on loopback, whose connections go
outside the tunnel. Only a browser that is pointed at it is exposed. The proxy
ends when the tunnel connects, or after five minutes.`,
		Args: noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			login, err := tunnel.OpenLogin(cmd.Context(), control, tunnel.MaxLogin)
			if err != nil {
				return err
			}
			page := "any page with http://; no portal has shown itself yet."
			if login.Page != "" {
				page = login.Page
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), portalAdvice, tunnel.MaxLogin.Minutes(), login.Proxy, page)
			return err
		},
	}
	cmd.Flags().StringVar(&control, "control", "", controlHelp)
	return cmd
}
