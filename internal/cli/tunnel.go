package cli

import (
	"context"
	"errors"
	"fmt"
	"net/netip"

	"github.com/spf13/cobra"
	"golang.zx2c4.com/wireguard/device"
	"golang.zx2c4.com/wireguard/tun"

	"github.com/wgmux/wgmux/bypass"
	"github.com/wgmux/wgmux/internal/config/usage"
	"github.com/wgmux/wgmux/internal/host/sdnotify"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/wgbind"
)

func tunnelCommand() *cobra.Command {
	var flags clientFlags
	cmd := &cobra.Command{
		Use:   "tunnel --via URL... KEYS INTERFACE",
		Short: "Run wireguard-go over the candidates, with no sidecar",
		Long: `Create INTERFACE and serve it in the foreground, as wireguard-go does. Set it
up with wg(8) and ip(8). Give the peer any Endpoint: that only names it, and
its packets take the candidates.

KEYS is --wireguard NAME|FILE, or --client-key and --server-key.

` + clientURLHelp,
		Example: "  wgmux tunnel --wireguard wg0.conf --via lwo2://192.0.2.1:4000 wg0",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 1 {
				return errors.New("give the name of one INTERFACE to create, and repeat a flag for each of its values")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 {
				if err := checkInterface(args[0]); err != nil {
					return usage.Errorf("INTERFACE: %w", err)
				}
				flags.tunnel = args[0]
			}
			if flags.tunnel == "" {
				return usage.Errorf("INTERFACE is missing; end the command with the name of one to create, as in wg0")
			}
			return flags.run(cmd, tunnel)
		},
	}
	flags.register(cmd)
	cmd.Flags().StringVar(&flags.tunnel, "interface", "", "the interface's `NAME`, in place of the last argument")
	return configurable(cmd)
}

func tunnel(ctx context.Context, c *client) error {
	mtu := c.status().MTU
	link, err := tun.CreateTUN(c.host.tunnel, mtu)
	if err != nil {
		return fmt.Errorf("creating interface %q (that needs root, and an unused name): %w", c.host.tunnel, err)
	}
	name, err := link.Name() // macOS picks it
	if err == nil {
		err = c.host.open(ctx)
	}
	if err != nil {
		link.Close()
		return err
	}
	bind := wgbind.New(func(_ context.Context, _ netip.AddrPort, hook bypass.Hook) (transport.ObfuscatedTransport, error) {
		return c.newMultiplexer(hook)
	}, wgbind.Options{Logger: c.Logger})
	wg := device.NewDevice(link, hostBind{bind, c.host}, &device.Logger{
		Verbosef: device.DiscardLogf,
		Errorf:   func(format string, args ...any) { c.Logger.Error("wireguard: " + fmt.Sprintf(format, args...)) },
	})
	defer wg.Close()

	uapi, err := listenUAPI(name)
	if err != nil {
		return fmt.Errorf("listening for wg(8): %w", err)
	}
	defer uapi.Close()
	failed := make(chan error, 1)
	go func() {
		for {
			conn, err := uapi.Accept()
			if err != nil {
				failed <- fmt.Errorf("listening for wg(8): %w", err)
				return
			}
			go wg.IpcHandle(conn)
		}
	}()
	c.Logger.Info("set the interface up with wg(8)", "interface", name, "mtu", mtu)
	sdnotify.Ready("serving " + name)
	defer sdnotify.Stopping()
	select {
	case <-ctx.Done():
	case <-wg.Wait(): // the interface was deleted, as wg-quick down does
		if c.host.killSwitch { // any program may have done that, so it is no request to stop
			err = fmt.Errorf("the interface %s is gone", name)
		}
	case err = <-failed:
	}
	return err
}

// A hostBind tells the host of the mark that wg(8) sets.
type hostBind struct {
	*wgbind.Bind
	host *host
}

func (b hostBind) SetMark(mark uint32) error {
	if b.host.fixedMark != 0 {
		return nil // the kill switch lets only that one out
	}
	b.host.setMark(mark)
	return b.Bind.SetMark(mark)
}
