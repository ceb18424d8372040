package tunnel

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"sort"
	"time"

	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/internal/wg/wgquick"
	"github.com/wgmux/wgmux/transport"
)

const keyPoll = 20 * time.Millisecond

// watch holds WireGuard to the sidecars, and tells the user how it fares, until
// ctx ends or the interface goes.
func (q *quickTunnel) watch(ctx context.Context) error {
	n := newNarrator(q)
	for start := time.Now(); ; {
		state, err := q.hold()
		switch {
		case errors.Is(err, wgquick.ErrGone):
			return err
		case err != nil:
			q.log.Debug("cannot read or repair WireGuard's settings", "error", err)
		default:
			q.host.notice("peers", q.peerWarnings(state)...)
		}
		n.tell(state, time.Now())
		pause := calmPoll
		if !n.crossed && time.Since(start) < outageNotice {
			pause = eagerPoll
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pause):
		}
	}
}

// awaitKey follows a hook that sets the private key while wg-quick still runs,
// since the next hook may use the tunnel.
func (q *quickTunnel) awaitKey(ctx context.Context) {
	for q.clientKey() == unknownKey {
		select {
		case <-ctx.Done():
			return
		case <-time.After(keyPoll):
			_, _ = q.hold() // the interface may not exist yet
		}
	}
}

// hold follows WireGuard's key and its undisguised peers, and puts back the rest.
func (q *quickTunnel) hold() (wgquick.State, error) {
	state, err := q.tunnel.Read(q.changes)
	if err != nil || state.PublicKey == (transport.Key{}) {
		return state, err
	}
	rekeyed := state.PublicKey != q.clientKey()
	if rekeyed {
		if err := q.followKey(state.PublicKey); err != nil {
			q.fail(failure{err})
			return state, err
		}
	}
	q.letOut(state.Direct)
	repaired, err := q.tunnel.Hold(state, q.changes)
	if repaired && !rekeyed {
		q.log.Warn("another program changed WireGuard's endpoint, port or mark; they are put back")
	}
	return state, err
}

// followKey starts the sidecars afresh, since disguises and sessions depend on the key.
func (q *quickTunnel) followKey(key transport.Key) error {
	q.log.Info("following WireGuard's new key", "public_key", key)
	q.sidecars.close()
	if err := q.rekey(key); err != nil {
		return err
	}
	if err := q.openSidecars(); err != nil {
		return err
	}
	q.changes.Sidecars = q.sidecars.addrs
	return nil
}

// letOut opens the guard, the kill switch and the routes to the peers that have
// no link. It also puts the guard back after a flush.
func (q *quickTunnel) letOut(direct map[transport.Key]netip.AddrPort) {
	const most = 256 // the kill switch has room for 1024 endpoints
	addrs := slices.Collect(maps.Values(direct))
	sort.Slice(addrs, func(i, j int) bool { return addrs[i].Compare(addrs[j]) < 0 })
	addrs = slices.DeleteFunc(addrs, func(a netip.AddrPort) bool { return !a.IsValid() })
	addrs = addrs[:min(len(addrs), most)]
	if !slices.Equal(addrs, q.direct) {
		var endpoints []firewall.Endpoint
		for _, addr := range addrs {
			endpoints = append(endpoints, firewall.Endpoint{Addr: addr})
		}
		q.warn(q.allowDirect(endpoints))
		q.direct = addrs
	}
	lost, err := q.tunnel.Guard(wgquick.Guard{Port: q.changes.ListenPort, Mark: q.changes.FwMark, Open: len(direct) > 0, Direct: addrs})
	if err != nil {
		q.host.notice("guard", "no nftables here, so nothing blocks WireGuard's own port if another program points it past the sidecar: "+err.Error())
		return
	}
	q.host.notice("guard")
	if lost {
		q.log.Warn("another program removed the rules that guard WireGuard's port; they are put back")
	}
}

func (q *quickTunnel) peerWarnings(state wgquick.State) (warnings []string) {
	const most = 5
	if state.PublicKey == (transport.Key{}) {
		warnings = append(warnings, fmt.Sprintf("%s has no private key; add a PrivateKey to %s, or set one with wg(8)", q.host.tunnel, q.file.Path))
	}
	for _, p := range q.peers() {
		if _, ok := state.Counters[p.env.ServerKey]; !ok {
			warnings = append(warnings, fmt.Sprintf("%s has no peer with the server's key, %v; add it with wg(8), or restart", q.host.tunnel, p.env.ServerKey))
		}
	}
	var bare []string
	for key := range state.Direct {
		bare = append(bare, key.String())
	}
	slices.Sort(bare)
	for _, key := range bare[:min(len(bare), most)] {
		warnings = append(warnings, fmt.Sprintf("the peer %s has no link, so it keeps its Endpoint and its packets go undisguised; give its link with another --link-file", key))
	}
	if len(bare) > most {
		warnings = append(warnings, fmt.Sprintf("so do the packets of %d more peers", len(bare)-most))
	}
	return warnings
}
