package cli

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"

	"github.com/spf13/cobra"

	"github.com/wgmux/wgmux/internal/config"
	"github.com/wgmux/wgmux/internal/usage"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/relay"
)

type relayFlags struct {
	commonFlags
	forward    string
	listen     []string
	maxClients int
}

func relayCommand() *cobra.Command {
	var flags relayFlags
	cmd := &cobra.Command{
		Use:   "relay --forward ADDR --listen URL... KEYS",
		Short: "Run the server's end, in front of WireGuard",
		Long: `Take disguised packets on each --listen URL, and forward them to the WireGuard
server at --forward, and nowhere else.

KEYS is --wireguard NAME|FILE, or --server-key and, for lwo1, --client-key.

` + urlHelp + `
The host may be left out. TLS takes ?cert=FILE&key=FILE, and site=DIR or
site=URL for what strangers see.`,
		Example: `  wgmux relay --forward 127.0.0.1:51820 --wireguard wg0 --secret-file secret \
      --listen veil://:4000 --listen tcp://:4000`,
		Args: noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return flags.run(cmd) },
	}
	cmd.Flags().StringVar(&flags.forward, "forward", "", "the WireGuard server's `ADDR` (default: the ListenPort of --wireguard, on 127.0.0.1)")
	cmd.Flags().StringArrayVar(&flags.listen, "listen", nil, "a `URL` to listen on (repeatable)")
	flags.register(cmd)
	cmd.Flags().IntVar(&flags.maxClients, "max-clients", 16384, "serve at most `N` clients; each takes a descriptor")
	return configurable(cmd)
}

func (f *relayFlags) run(cmd *cobra.Command) error {
	if len(f.listen) == 0 {
		return usage.Errorf("--listen is missing; give at least one URL, as in --listen lwo2://:4000")
	}
	if f.maxClients < 1 {
		return usage.Errorf("--max-clients: give a number above 0")
	}
	env, wg, err := f.load(cmd)
	if err != nil {
		return err
	}
	defer env.Close()
	if wg != nil {
		env.ServerKey = cmp.Or(env.ServerKey, wg.PublicKey)
		for _, peer := range wg.Peers {
			env.ClientKeys = append(env.ClientKeys, peer.PublicKey)
		}
		if f.forward == "" && wg.ListenPort != 0 {
			f.forward = fmt.Sprint(":", wg.ListenPort)
		}
	}
	forward, err := forwardAddress(f.forward)
	if err != nil {
		return err
	}
	listeners, err := env.Listen(f.listen)
	if err != nil {
		return listenError(err)
	}
	r := relay.New(transport.UDP(forward.String()), relay.Options{
		ServerKey: env.ServerKey, ClientKeys: env.ClientKeys, Secret: env.Secret, MaxClients: f.maxClients, Logger: env.Logger,
	})
	defer r.Close()

	failed := make(chan error, len(listeners))
	for _, l := range listeners {
		go func() { failed <- fmt.Errorf("%s: %w", l.Name, r.Serve(l.Listener)) }()
	}
	stop, err := serveStatus(f.control, env.Logger, func() report { return relayReport(r, listeners) })
	if err != nil {
		return err
	}
	defer stop()
	for _, l := range listeners {
		env.Logger.Info("listening", "url", l.Name, "forward", forward)
	}
	select {
	case <-cmd.Context().Done():
		return nil
	case err := <-failed:
		return err
	}
}

func forwardAddress(s string) (netip.AddrPort, error) {
	if s == "" {
		return netip.AddrPort{}, usage.Errorf("--forward is missing; give WireGuard's address, as in 127.0.0.1:51820")
	}
	host, port, err := config.SplitAddress(s, "")
	if err != nil {
		return netip.AddrPort{}, usage.Errorf("--forward: %w", err)
	}
	addr, err := net.ResolveUDPAddr("udp", net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port))
	if err != nil {
		return netip.AddrPort{}, usage.Errorf("--forward: %w; give an IP address", err)
	}
	return netip.AddrPortFrom(addr.AddrPort().Addr().Unmap(), uint16(addr.Port)), nil
}
