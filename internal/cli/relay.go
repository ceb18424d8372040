package cli

import (
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/wgmux/wgmux/internal/host/procs"
	"github.com/wgmux/wgmux/internal/host/sdnotify"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/relay"
)

type relayFlags struct {
	commonFlags
	forward    string
	listen     []string
	offers     []string
	maxClients int
	logClients bool

	given []*pflag.Flag // on the command line, not by the config file
}

func relayCommand() *cobra.Command {
	var f relayFlags
	return f.command(f.run)
}

func (f *relayFlags) command(run func(*cobra.Command) error) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "relay --forward ADDR --listen URL... KEYS",
		Short: "Run the server's end, in front of WireGuard",
		Long: `Take disguised packets on each --listen URL, and forward them to the WireGuard
server at --forward, and nowhere else.

KEYS is --wireguard NAME|FILE, or --server-key and, for lwo1, --client-key.

` + urlHelp + `
The host may be left out. TLS takes ?cert=FILE&key=FILE, and site=DIR or
site=URL for what strangers see.

SIGHUP reads --config and the files that it names again: listeners, keys,
secrets and offers. Sessions go on, except those of a secret that is gone.`,
		Example: `  wgmux relay --forward 127.0.0.1:51820 --wireguard wg0 --secret-file secret \
      --listen veil://:4000 --listen tcp://:4000`,
		Args: noArgs,
		PreRun: func(cmd *cobra.Command, _ []string) {
			cmd.Flags().Visit(func(flag *pflag.Flag) { f.given = append(f.given, flag) })
		},
		RunE: func(cmd *cobra.Command, _ []string) error { return run(cmd) },
	}
	cmd.Flags().StringVar(&f.forward, "forward", "", "the WireGuard server's `ADDR` (default: the ListenPort of --wireguard, on 127.0.0.1)")
	cmd.Flags().StringArrayVar(&f.listen, "listen", nil, "a `URL` to listen on (repeatable)")
	cmd.Flags().StringArrayVar(&f.offers, "offer", nil, "offer clients this `URL`, as they should dial it; needs a matching --listen (repeatable)")
	f.register(cmd)
	cmd.Flags().IntVar(&f.maxClients, "max-clients", 16384, "serve at most `N` clients; each takes a descriptor")
	cmd.Flags().BoolVar(&f.logClients, "log-clients", false, "log each client's address and key when it comes, moves and goes")
	return configurable(cmd)
}

func (f *relayFlags) run(cmd *cobra.Command) error {
	hangUp := make(chan os.Signal, 1)
	signal.Notify(hangUp, syscall.SIGHUP)
	defer signal.Stop(hangUp)
	settings, err := f.read(cmd)
	if err != nil {
		return err
	}
	env := settings.env
	r := relay.New(transport.UDP(settings.forward.String()), relay.Options{Logger: env.Logger})
	s := &server{listeners: listeners{relay: r, failed: make(chan error, 1)}, log: env.Logger, forward: settings.forward}
	defer func() {
		r.Close()
		discard(s.all)
	}()
	if err := s.apply(settings); err != nil {
		return err
	}
	stop, err := f.publish(env.Logger, s.report, nil)
	if err != nil {
		return err
	}
	defer stop()
	s.announce()
	defer sdnotify.Stopping()
	defer procs.Follow()()
	peers, stopWatching := watchPeers(f.wireguard)
	defer func() { stopWatching() }()
	for {
		select {
		case <-cmd.Context().Done():
			return nil
		case err := <-s.failed:
			return err
		case keys := <-peers:
			s.setPeers(keys)
		case <-hangUp:
			stopWatching()
			s.reload(cmd, f.given)
			peers, stopWatching = watchPeers(s.settings.wireguard)
		}
	}
}
