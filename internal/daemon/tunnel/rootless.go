package tunnel

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"time"

	"golang.zx2c4.com/wireguard/conn"

	"github.com/wgmux/wgmux/internal/config/usage"
	"github.com/wgmux/wgmux/internal/daemon/doctor/inside"
	"github.com/wgmux/wgmux/internal/host/sdnotify"
	"github.com/wgmux/wgmux/internal/wg/wgconf"
)

const keepalive = 25 // seconds; it also makes WireGuard handshake at once

// WireGuard is what it takes to run one inside this process.
type WireGuard struct {
	Config   *wgconf.Config
	Peer     wgconf.Peer
	Identity *wgconf.Identity
	MTU      int
	Bind     conn.Bind
	// Warn logs a warning, and keeps it for "wgmux status".
	Warn func(string)
}

// A Stack is such a WireGuard, with a network stack in place of an interface.
// The caller brings it, so that the small build links none.
type Stack interface {
	inside.Tap
	MTU() int
	SetMTU(int)
	Close()
}

// A rootless is one run of "wgmux socks".
type rootless struct {
	Stack
	wg WireGuard
}

// RunRootless is [Run] for a tunnel that changes nothing on this machine.
func RunRootless(ctx context.Context, s Settings, start func(context.Context, WireGuard) (Stack, error)) error {
	p := &plan{Settings: s}
	p.Front = Rootless
	if err := p.openRootless(ctx); err != nil {
		return err
	}
	return p.run(ctx, func(ctx context.Context, in *instance) error {
		wg, err := in.describeWireGuard()
		if err != nil {
			return err
		}
		if err := p.storePasted(); err != nil {
			return err
		}
		if err := in.host.open(ctx); err != nil {
			return err
		}
		in.host.followNAT64(ctx)
		least := leastMTU(wg.Config.Addresses)
		wg.MTU = in.only().client.MTU()
		wg.MTU = max(min(wg.MTU, cmp.Or(wg.Config.MTU, wg.MTU)), least)
		stack, err := start(ctx, wg)
		if err != nil {
			return err
		}
		defer stack.Close()
		in.host.rootless.Store(&rootless{Stack: stack, wg: wg})
		in.host.ownMTU("", least, wg.MTU)
		sdnotify.Ready("the proxy is up")
		defer sdnotify.Stopping()
		in.narrate(ctx)
		return nil
	})
}

// openRootless settles the config, the link and the state folder.
func (p *plan) openRootless(ctx context.Context) (err error) {
	if err := p.checkLinkFiles(); err != nil {
		return err
	}
	var file *wgconf.File
	switch {
	case len(p.LinkFiles) > 1:
		return errSeveralLinks
	case p.WireGuard != "":
		if file, err = wgconf.Open(p.WireGuard); err != nil {
			return usage.Errorf("%w; name a WireGuard config that this user can read, or none for an invite", err)
		}
		p.wg = file.Config
	case len(p.Via) > 0:
		return usage.Errorf("WGCONF is missing; --via needs WireGuard's config for the keys and addresses")
	}
	if p.invited, err = p.findServers(ctx, file); err != nil {
		return err
	}
	if len(p.wg.Addresses) == 0 {
		return usage.Errorf("%s has no Address; add this end's address in the tunnel under [Interface]", p.wg.Path)
	}
	p.tunnelDNS = nil // the system's queries never enter this tunnel, so any server may find the relay
	if p.StateDir == "" {
		p.StateDir = p.makeUserState()
	}
	return nil
}

// makeUserState returns a folder for this key, or "" if there can be none.
func (p *plan) makeUserState() string {
	dir, err := userStateOf(p.wg.PublicKey)
	if err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	if err != nil {
		p.Logger.Warn("new addresses and offers will not be kept; give a --state-dir", "error", err)
		return ""
	}
	return dir
}

func (in *instance) describeWireGuard() (WireGuard, error) {
	file := in.plan.invited
	server := in.only().env.ServerKey
	id, err := file.Identity(server)
	if err != nil {
		return WireGuard{}, usage.Errorf("%w", err)
	}
	peer, _ := file.Peer(server.String()) // Identity has found it
	if len(peer.AllowedIPs) == 0 {
		return WireGuard{}, usage.Errorf("the server's [Peer] in %s has no AllowedIPs; add them, as in 0.0.0.0/0, ::/0", file.Path)
	}
	peer.Keepalive = cmp.Or(peer.Keepalive, keepalive)
	if len(file.Hooks) > 0 {
		in.plan.User.Note(fmt.Sprintf("There is no interface, so the hooks in %s are not run.", file.Path))
	}
	if len(file.Peers) > 1 {
		in.plan.User.Note(fmt.Sprintf("Of the peers in %s, only %v is used.", file.Path, server))
	}
	warn := func(text string) { in.host.notice(text, text) }
	return WireGuard{Config: file.Config, Peer: peer, Identity: id, Bind: in.only().client.Bind(), Warn: warn}, nil
}

// leastMTU returns how low the MTU may go, for a tunnel with these prefixes.
func leastMTU(prefixes []netip.Prefix) int {
	if slices.ContainsFunc(prefixes, func(p netip.Prefix) bool { return p.Addr().Is6() }) {
		return leastIPv6
	}
	return 0
}

// narrate tells the user of the paths, until ctx ends.
func (in *instance) narrate(ctx context.Context) {
	story := pathStory{lastPath: time.Now()}
	for {
		story.tell(in.plan.User, "", in.only().client.Status(), time.Now())
		pause := calmPoll
		if story.commits == 0 && !story.lamented {
			pause = eagerPoll
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

// followData is the doctor's look through the running tunnel.
func (r *rootless) followData(ctx context.Context, t inside.Tunnel) []inside.Check {
	t.Addresses = r.wg.Config.Addresses
	t.AllowedIPs = r.wg.Peer.AllowedIPs
	t.DNS = r.wg.Config.Resolvers()
	t.OwnDNS = true
	t.MTU = r.MTU()
	return t.ThroughTap(ctx, r)
}
