package cli

import (
	"context"
	"errors"
	"fmt"
	"net"

	"github.com/spf13/cobra"

	"github.com/wgmux/wgmux/internal/config"
	"github.com/wgmux/wgmux/internal/usage"
	"github.com/wgmux/wgmux/transport"
)

func proxyCommand() *cobra.Command {
	var flags clientFlags
	var listen string
	cmd := &cobra.Command{
		Use:   "proxy --listen ADDR --via URL... KEYS",
		Short: "Run a loopback sidecar for kernel WireGuard",
		Long: `Run a sidecar for any WireGuard client. Set the peer's Endpoint to the --listen
address, and the interface's MTU to the one that the sidecar logs.

KEYS is --wireguard NAME|FILE, or --client-key and --server-key.

` + clientURLHelp,
		Example: `  wgmux proxy --listen 127.0.0.1:51821 --wireguard wg0 --secret-file secret \
      --via veil://192.0.2.1:4000 --via tcp://192.0.2.1:4000`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if listen == "" {
				return usage.Errorf("--listen is missing; give the address for WireGuard's Endpoint, as in 127.0.0.1:51821")
			}
			if _, _, err := config.SplitAddress(listen, ""); err != nil {
				return usage.Errorf("--listen: %w", err)
			}
			return flags.run(cmd, func(ctx context.Context, c *client) error { return proxy(ctx, c, listen) })
		},
	}
	cmd.Flags().StringVar(&listen, "listen", "", "the `ADDR` for WireGuard's Endpoint; without a host, on 127.0.0.1")
	flags.register(cmd)
	cmd.Flags().StringVar(&flags.tunnel, "interface", "", "the WireGuard interface's `NAME`, if --wireguard does not give it")
	return cmd
}

// run calls serve with the kill switch closed and the control socket open.
func (c *clientFlags) run(cmd *cobra.Command, serve func(context.Context, *client) error) error {
	ctx, cancel := context.WithCancel(cmd.Context())
	defer cancel()
	cl, err := c.newClient(cmd)
	if err != nil {
		return err
	}
	defer cl.Close()
	stop, err := serveStatus(c.control, cl.Logger, cl.report)
	if err != nil {
		return err
	}
	defer stop()
	if err := cl.host.open(ctx); err != nil {
		return err
	}
	return cl.host.close(serve(ctx, cl))
}

func proxy(ctx context.Context, c *client, listen string) error {
	m, err := c.newMultiplexer(nil)
	if err != nil {
		return err
	}
	defer m.Close()
	runner, err := transport.NewLocalSocketRunner(listen, m)
	if err != nil {
		return listenError("--listen", err)
	}
	if !runner.Addr().Addr().IsLoopback() {
		c.Logger.Warn("--listen is not a loopback address: bare WireGuard will cross that network")
	}
	c.Logger.Info("point WireGuard here", "endpoint", runner.Addr(), "mtu", m.Status().MTU)
	defer context.AfterFunc(ctx, func() { runner.Close() })()
	return runner.Run()
}

// listenError tells the system's refusal from a mistake in the flag.
func listenError(flag string, err error) error {
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "listen" {
		return fmt.Errorf("%s: %w; choose another address or port", flag, err)
	}
	return usage.Errorf("%s: %w", flag, err)
}
