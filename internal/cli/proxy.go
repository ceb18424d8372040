package cli

import (
	"cmp"
	"context"
	"net"

	"github.com/spf13/cobra"

	"github.com/wgmux/wgmux/internal/config"
	"github.com/wgmux/wgmux/internal/config/usage"
	"github.com/wgmux/wgmux/internal/host/procs"
	"github.com/wgmux/wgmux/internal/host/sdnotify"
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
		Args: noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if listen == "" {
				return usage.Errorf("--listen is missing; give the address for WireGuard's Endpoint, as in 127.0.0.1:51821")
			}
			host, port, err := config.SplitAddress(listen, "")
			if err != nil {
				return usage.Bad("listen", "%w", err)
			}
			address := net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port)
			return flags.run(cmd, func(ctx context.Context, c *client) error { return proxy(ctx, c, address) })
		},
	}
	cmd.Flags().StringVar(&listen, "listen", "", "the `ADDR` for WireGuard's Endpoint; without a host, on 127.0.0.1")
	flags.register(cmd)
	cmd.Flags().StringVar(&flags.tunnel, "interface", "", "the WireGuard interface's `NAME`, if --wireguard does not give it")
	return configurable(cmd)
}

func proxy(ctx context.Context, c *client, listen string) error {
	trial, err := net.ListenPacket("udp", listen)
	if err != nil {
		return listenError(err)
	}
	trial.Close()
	if err := c.host.open(ctx); err != nil {
		return err
	}
	m, err := c.newMultiplexer(nil)
	if err != nil {
		return err
	}
	defer m.Close()
	runner, err := transport.NewLocalSocketRunner(listen, m)
	if err != nil {
		return listenError(err)
	}
	if !runner.Addr().Addr().IsLoopback() {
		c.Logger.Warn("--listen is not a loopback address: bare WireGuard will cross that network")
	}
	c.Logger.Info("point WireGuard here", "endpoint", runner.Addr(), "mtu", c.status().MTU)
	sdnotify.Ready("listening on " + runner.Addr().String())
	defer sdnotify.Stopping()
	defer procs.Follow()()
	defer context.AfterFunc(ctx, func() { runner.Close() })()
	return runner.Run()
}
