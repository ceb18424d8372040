package tunnel

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/wgmux/wgmux/bypass"
	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/firewall/nftables"
	"github.com/wgmux/wgmux/internal/config/usage"
	"github.com/wgmux/wgmux/internal/daemon"
	"github.com/wgmux/wgmux/internal/host/netwatch"
	"github.com/wgmux/wgmux/internal/host/resolve"
)

// settle lets wg-quick finish its routes and rules before they are judged.
const settle = 500 * time.Millisecond

// A host is a client's dealings with this machine: the kill switch, the mark,
// and advice about routes and the MTU.
type host struct {
	peers                atomic.Pointer[peers]
	firewall             *firewall.Shared // leads to allow
	log                  *slog.Logger
	tunnel               string                   // empty if unknown
	noInterface          bool                     // the front is Rootless
	rootless             atomic.Pointer[rootless] // nil until that runs
	fixedMark            uint32
	killSwitch, allowLAN bool
	bypass               bypass.Hook
	around               bypass.Hook               // the part of bypass that binds to the uplink
	resolver             *resolve.Resolver         // for what the peers do not look up themselves
	onAllow              func([]firewall.Endpoint) // may be nil

	moved chan struct{} // has a signal when the network has changed
	nat64 netip.Prefix  // the last that followNAT64 chose
	mtu   ownedMTU

	wall    *nftables.KillSwitch
	recheck *time.Timer
	opened  atomic.Bool // those above are set

	mu       sync.Mutex
	mark     uint32
	restorer io.Closer
	allowed  []firewall.Endpoint
	logged   []string
	noticed  map[string][]string // a front's own warnings, by subject
}

// open closes the kill switch, if there is to be one.
func (h *host) open(ctx context.Context) (err error) {
	if h.fixedMark != 0 {
		// Better now than as the failure of every dial.
		if err := daemon.CanMark(h.fixedMark); err != nil {
			return usage.Failed("fwmark", "%w", err)
		}
	}
	if h.killSwitch {
		h.wall, err = nftables.Open(nftables.Options{Tunnel: h.tunnel, Mark: h.fixedMark, AllowLAN: h.allowLAN, Logger: h.log})
		if err != nil {
			return err
		}
		h.log.Info("kill switch is on", "interface", h.tunnel)
	}
	h.recheck = time.AfterFunc(settle, func() {
		for _, p := range *h.peers.Load() {
			p.engine.Offers().Recheck()
		}
		h.logWarnings()
	})
	h.setMark(h.fixedMark)
	h.opened.Store(true)
	// The multiplexer has a watcher too, and reports a failure to watch.
	go func() {
		_ = netwatch.Watch(ctx, func() {
			h.recheck.Reset(settle)
			poke(h.moved)
		})
	}()
	return nil
}

// close lifts the kill switch only if the user asked to stop. After a failure
// it stays closed, as after a crash.
func (h *host) close(failure error) error {
	if h.recheck == nil { // never opened
		return failure
	}
	h.recheck.Stop()
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.restorer != nil {
		h.restorer.Close()
	}
	switch {
	case h.wall == nil:
		return failure
	case failure != nil:
		return fmt.Errorf(`%w (the kill switch stays closed; "wgmux down" removes it)`, failure)
	}
	return h.wall.Close()
}

// liftKillSwitch is for a start that has failed, once no multiplexer runs.
func (h *host) liftKillSwitch() error {
	wall := h.wall
	if wall == nil {
		return nil
	}
	h.wall = nil
	return wall.Close()
}

// markHook needs no privilege for the mark 0.
func markHook(mark uint32) bypass.Hook {
	if mark == 0 {
		return nil
	}
	return bypass.Mark(mark)
}

// setMark notes the mark that sockets get, and has it restored on TCP replies.
func (h *host) setMark(mark uint32) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if (h.fixedMark != 0 && mark != h.fixedMark) || mark == h.mark {
		return
	}
	h.mark = mark
	if h.restorer != nil {
		h.restorer.Close()
		h.restorer = nil
	}
	usesTCP := slices.ContainsFunc(*h.peers.Load(), (*peer).usesTCP)
	if mark == 0 || !usesTCP || h.wall != nil { // a kill switch does this itself
		return
	}
	if restorer, err := nftables.RestoreMark(mark); err == nil {
		h.restorer = restorer
	} else if !errors.Is(err, errors.ErrUnsupported) {
		h.log.Warn("TCP transports will fail under a full tunnel if rp_filter is 1", "error", err)
	}
}

func (h *host) allow(allowed []firewall.Endpoint) error {
	h.mu.Lock()
	h.allowed = allowed
	h.mu.Unlock()
	if !h.opened.Load() { // for an early look-up, with nothing in its way yet
		return nil
	}
	h.recheck.Reset(settle)
	if h.onAllow != nil {
		h.onAllow(allowed)
	}
	if h.wall == nil {
		return nil
	}
	return h.wall.Allow(allowed)
}

// linkMTU returns 0 while the tunnel's interface is unknown, absent or down:
// wg-quick sets the MTU only as it brings that up.
func (h *host) linkMTU() int {
	if r := h.rootless.Load(); r != nil {
		return r.MTU()
	}
	if link, err := net.InterfaceByName(h.tunnel); err == nil && link.Flags&net.FlagUp != 0 {
		return link.MTU
	}
	return 0
}
