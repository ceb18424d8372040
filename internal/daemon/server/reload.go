package server

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"runtime"
	"slices"

	"github.com/wgmux/wgmux/internal/config/usage"
	"github.com/wgmux/wgmux/internal/daemon"
	"github.com/wgmux/wgmux/internal/host/descriptors"
	"github.com/wgmux/wgmux/internal/host/sdnotify"
	"github.com/wgmux/wgmux/internal/offers"
	"github.com/wgmux/wgmux/transport"
)

// apply changes all the settings, or none.
func (s *server) apply(next *loaded) error {
	defer s.takeCensus() // also a failure may have reopened listeners
	env := next.env
	sources, err := env.Sources(next.Listen)
	if err != nil {
		return daemon.ListenError(err)
	}
	addresses, err := next.signAddresses(s.addresses)
	if err != nil {
		return err
	}
	p, err := offers.Gather(env, next.Offers, next.Listen, addresses)
	if err != nil {
		return usage.Bad("offer", "%w", err)
	}
	added, err := s.set(env, sources, func() {
		// A client that met the relay before its offers would take them as withdrawn.
		s.relay.Publish(p.Catalogue, p.Modules...)
		s.relay.Update(next.options())
	})
	if err != nil {
		return daemon.ListenError(err)
	}
	s.settings = next
	s.offers = p.Names
	s.addresses = cmp.Or(addresses, s.addresses)
	s.added = added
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
	addr := s.forward.Addr()
	ownAddresses := runtime.GOOS == "linux" && addr.Is4() && addr.IsLoopback() // each client gets one
	if len(s.settings.peers) > 100 && !ownAddresses {
		s.log.Warn("all clients reach WireGuard from one address, and under load share 20 handshakes a second; on Linux, forward to 127.0.0.1")
	}
	if limit := descriptors.Limit(); limit < uint64(s.settings.MaxClients) {
		s.log.Warn("there are fewer file descriptors than --max-clients", "descriptors", limit)
	}
	for _, l := range s.added {
		s.log.Info("listening", "url", l.open.Name, "forward", s.forward)
	}
	for _, name := range s.offers {
		s.log.Info("offering", "offer", name)
	}
	sdnotify.Ready(fmt.Sprint("forwarding to ", s.forward))
	for _, fault := range s.settings.faults() {
		s.log.Warn(fault.Error())
	}
}

func (s *server) reload(ctx context.Context, reread func() (Settings, error)) {
	sdnotify.Reloading()
	via := s.settings.Via
	next, err := reread()
	if err == nil {
		err = s.change(next)
	}
	if err != nil {
		s.log.Error("not reloaded; the settings stay as they were", "error", err.Error())
		sdnotify.Ready("the last reload failed; see the log")
		return
	}
	for _, fixed := range []struct {
		flag    string
		changed bool
	}{
		{"--forward", s.settings.forward != s.forward},
		{"--fwmark", s.settings.mark != s.first.mark},
		{"--control", next.Control != s.first.Control},
		{"--metrics", next.Metrics != s.first.Metrics},
		{"--verbose", next.Logger.Enabled(ctx, slog.LevelDebug) != s.log.Enabled(ctx, slog.LevelDebug)},
	} {
		if fixed.changed {
			s.log.Warn("this change takes a restart", "flag", fixed.flag)
		}
	}
	s.announce()
	for _, fault := range s.settings.unannounced(via) {
		s.log.Warn(fault.Error())
	}
	s.log.Info("reloaded")
}

// change applies next, but keeps the logger, which the relay and the listeners hold.
func (s *server) change(next Settings) error {
	next.Logger = s.log
	l, err := next.load()
	if err == nil {
		err = s.apply(l)
	}
	if err != nil && next.Explain != nil {
		return next.Explain(err)
	}
	return err
}
