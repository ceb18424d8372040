// Package server runs "wgmux relay": listeners in front of one WireGuard, with
// settings that can change while sessions go on.
package server

import (
	"context"
	"log/slog"
	"net/netip"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"

	"github.com/wgmux/wgmux/internal/daemon/admin"
	"github.com/wgmux/wgmux/internal/host/garbage"
	"github.com/wgmux/wgmux/internal/host/procs"
	"github.com/wgmux/wgmux/internal/host/sdnotify"
	"github.com/wgmux/wgmux/internal/offers"
	"github.com/wgmux/wgmux/transport/relay"
)

// A server is one run of a relay.
type server struct {
	listeners
	first   *loaded // some of these last until a restart
	forward netip.AddrPort
	log     *slog.Logger
	// lookAtPeers leads to watchPeers.
	lookAtPeers chan struct{}

	settings  *loaded
	offers    []string
	addresses *offers.Addresses // the last that were signed
	added     []*listener       // by the last apply
	shown     atomic.Pointer[census]
}

// Run serves until ctx ends or a listener breaks. At each SIGHUP it applies what
// reread returns, or logs why it keeps what it has.
func Run(ctx context.Context, settings Settings, reread func() (Settings, error)) error {
	hangUp := make(chan os.Signal, 1)
	signal.Notify(hangUp, syscall.SIGHUP)
	defer signal.Stop(hangUp)
	first, err := settings.load()
	if err != nil {
		return err
	}
	mark, err := first.usableMark()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	wireguard := &forwarder{given: first.forward, log: settings.Logger}
	wireguard.watch(ctx)
	r := relay.New(wireguard.candidate(), relay.Options{Logger: settings.Logger})
	s := &server{
		listeners: listeners{relay: r, mark: mark, failed: make(chan error, 1)},
		first:     first,
		forward:   first.forward,
		log:       settings.Logger,

		lookAtPeers: make(chan struct{}),
	}
	defer func() {
		r.Close()
		discard(s.all)
	}()
	if err := s.apply(first); err != nil {
		return err
	}
	stop, err := admin.Start(admin.Settings{
		Control: settings.Control, Metrics: settings.Metrics, Status: s.report, Peers: s.askPeers,
		DroppedLines: settings.DroppedLines, Logger: s.log,
	})
	if err != nil {
		return err
	}
	defer stop()
	s.announce()
	defer sdnotify.Stopping()
	defer procs.Follow()()
	defer garbage.Follow()()
	peers, stopWatching := watchPeers(settings.WireGuard, s.lookAtPeers)
	defer func() { stopWatching() }()
	for {
		select {
		case <-ctx.Done():
			return nil
		case err := <-s.failed:
			return err
		case keys := <-peers:
			s.setPeers(keys)
		case <-hangUp:
			stopWatching()
			s.reload(ctx, reread)
			peers, stopWatching = watchPeers(s.settings.WireGuard, s.lookAtPeers)
		}
	}
}
