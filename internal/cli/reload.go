package cli

import (
	"fmt"
	"log/slog"
	"net/netip"
	"runtime"
	"slices"
	"sync/atomic"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/wgmux/wgmux/internal/config/usage"
	"github.com/wgmux/wgmux/internal/host/descriptors"
	"github.com/wgmux/wgmux/internal/host/sdnotify"
	"github.com/wgmux/wgmux/internal/offers"
	"github.com/wgmux/wgmux/transport"
)

// A server is the part of a relay that SIGHUP changes.
type server struct {
	listeners
	log      *slog.Logger
	forward  netip.AddrPort
	settings *relaySettings
	offers   []string
	added    []*listener // by the last apply
	shown    atomic.Pointer[census]
}

// apply changes all the settings, or none.
func (s *server) apply(next *relaySettings) error {
	defer s.takeCensus() // also a failure may have reopened listeners
	env := next.env
	sources, err := env.Sources(next.listen)
	if err != nil {
		return listenError(err)
	}
	p, err := offers.Gather(env, next.offers, next.listen)
	if err != nil {
		return usage.Bad("offer", "%w", err)
	}
	added, err := s.set(env, sources, func() {
		// A client that met the relay before its offers would take them as withdrawn.
		s.relay.Publish(p.Catalogue, p.Modules...)
		s.relay.Update(next.options())
	})
	if err != nil {
		return listenError(err)
	}
	s.settings, s.offers, s.added = next, p.Names, added
	return nil
}

func (s *server) setPeers(peers []transport.Key) {
	if !slices.Equal(peers, s.settings.peers) {
		s.settings.peers = peers
		s.relay.Update(s.settings.options())
		s.log.Info("WireGuard's peers have changed", "peers", len(peers))
	}
}

// announce logs what the last apply has brought.
func (s *server) announce() {
	if addr := s.forward.Addr(); len(s.settings.peers) > 100 && (runtime.GOOS != "linux" || !addr.Is4() || !addr.IsLoopback()) {
		s.log.Warn("all clients reach WireGuard from one address, and under load share 20 handshakes a second; on Linux, forward to 127.0.0.1")
	}
	if limit := descriptors.Limit(); limit < uint64(s.settings.maxClients) {
		s.log.Warn("there are fewer file descriptors than --max-clients", "descriptors", limit)
	}
	for _, l := range s.added {
		s.log.Info("listening", "url", l.open.Name, "forward", s.forward)
	}
	for _, name := range s.offers {
		s.log.Info("offering", "offer", name)
	}
	sdnotify.Ready(fmt.Sprint("forwarding to ", s.forward))
}

// reload reads the config file again, under the flags of the command line.
func (s *server) reload(first *cobra.Command, given []*pflag.Flag) {
	sdnotify.Reloading()
	var f relayFlags
	cmd := f.command(func(cmd *cobra.Command) error {
		next, err := f.read(cmd)
		if err != nil {
			return err
		}
		next.env.Logger, next.env.Modules.Logger = s.log, s.log
		return s.apply(next)
	})
	cmd.SilenceErrors, cmd.SilenceUsage = true, true
	cmd.SetErr(first.ErrOrStderr())
	cmd.SetArgs(arguments(given))
	if err := cmd.Execute(); err != nil {
		s.log.Error("not reloaded; the settings stay as they were", "error", hideKeys(err.Error(), cmd))
		sdnotify.Ready("the last reload failed; see the log")
		return
	}
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		changed := slices.Contains(fixedFlags, flag.Name) && flag.Value.String() != first.Flag(flag.Name).Value.String()
		if changed || flag.Name == "forward" && s.settings.forward != s.forward {
			s.log.Warn("this change takes a restart", "flag", "--"+flag.Name)
		}
	})
	s.announce()
	s.log.Info("reloaded")
}

// fixedFlags keep the values that they had at the start, as --forward does.
var fixedFlags = []string{"control", "metrics", "verbose"}

func arguments(flags []*pflag.Flag) []string {
	args := []string{} // nil would mean os.Args
	for _, flag := range flags {
		for _, value := range flagValues(flag) {
			args = append(args, "--"+flag.Name+"="+value)
		}
	}
	return args
}
