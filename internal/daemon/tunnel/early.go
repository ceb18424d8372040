package tunnel

import (
	"context"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/wgmux/wgmux/internal/host/resolve"
)

// nameWait is about as long as wg(8) tries an Endpoint's name.
const nameWait = time.Minute

// lookUpEarly is for a host whose only resolver is a forwarder on loopback. That
// one's queries will enter the tunnel, or meet the kill switch, so it is asked
// now. The multiplexers find the answers in their state folders.
func (in *instance) lookUpEarly(ctx context.Context) {
	var lookups sync.WaitGroup
	defer lookups.Wait()
	for _, p := range in.peers() {
		r := resolve.New(resolve.Options{Servers: in.plan.Resolvers, StateDir: p.stateDir, Logger: in.log})
		if !r.HasOnlyForwarders() {
			return
		}
		lookups.Go(func() { in.awaitAddress(ctx, r, p.hosts()) })
	}
	if in.plan.wg == nil {
		return
	}
	for _, p := range in.plan.wg.Peers {
		linked := slices.ContainsFunc(in.peers(), func(other *peer) bool { return other.env.ServerKey == p.PublicKey })
		if name, _, err := net.SplitHostPort(p.Endpoint); err == nil && !linked {
			lookups.Go(func() { _, _ = in.host.resolver.Lookup(ctx, name) }) // it remembers
		}
	}
}

// awaitAddress lets "up" wait for a network that is late, as at boot. A kill switch must not wait.
func (in *instance) awaitAddress(ctx context.Context, r *resolve.Resolver, names []string) {
	const advice = "the only DNS server is on this machine, and may not work once the tunnel is up; --resolver names another"
	patient := in.plan.Front == Quick && !in.host.killSwitch
	if findsAny(ctx, r, names) {
		return
	}
	in.log.Warn("no address for the relay yet: "+advice, "waiting", patient)
	for start := time.Now(); patient && time.Since(start) < nameWait; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Second):
		}
		if findsAny(ctx, r, names) {
			return
		}
	}
}

// findsAny looks them all up.
func findsAny(ctx context.Context, r *resolve.Resolver, names []string) bool {
	var lookups sync.WaitGroup
	var found atomic.Bool
	for _, name := range names {
		lookups.Go(func() {
			if _, err := r.Lookup(ctx, name); err == nil {
				found.Store(true)
			}
		})
	}
	lookups.Wait()
	return found.Load()
}
