// Package resolve looks up a tunnel's own remotes, outside the tunnel.
//
// The system's resolver will not do: once a full tunnel is up its queries go
// inside, which is no help when the tunnel is broken. Queries here are plain
// DNS, so the network can read and forge them.
package resolve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/wgmux/wgmux/bypass"
	"github.com/wgmux/wgmux/firewall"
)

const (
	maxAddrs      = 8
	maxServers    = 6 // of the system's
	lookupTimeout = 5 * time.Second
)

// Options configure a Resolver. The zero value is useful.
type Options struct {
	// Servers are asked in order. The default is the system's upstream servers,
	// without those that a WireGuard interface brought.
	Servers []netip.AddrPort
	// TunnelDNS are such servers that the caller knows of. The system's own
	// record of them may be closed to this process.
	TunnelDNS []netip.Addr
	// Lookup, if set, answers in place of the hosts file and the servers.
	Lookup func(ctx context.Context, host string) ([]netip.Addr, error)
	// StateDir, if set, keeps answers and the system's servers over a restart.
	StateDir string
	// Bypass sees every socket.
	Bypass bypass.Hook
	// Firewall learns of each server before its first packet, and is emptied
	// when no look-up is running. Give it a [firewall.Shared] hook of its own.
	Firewall firewall.Hook
	// Logger may be nil.
	Logger *slog.Logger
}

// A Resolver looks up host names. Its methods may run concurrently.
type Resolver struct {
	fixed   []netip.AddrPort
	custom  func(ctx context.Context, host string) ([]netip.Addr, error)
	bypass  bypass.Hook
	log     *slog.Logger
	system  system
	gate    *gate
	store   *store
	timeout time.Duration

	unconfirmed unconfirmed
}

// New returns a Resolver. Call it before the tunnel comes up if possible, since
// it notes the system's servers.
func New(o Options) *Resolver { return newResolver(o, thisSystem()) }

func newResolver(o Options, sys system) *Resolver {
	log := cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	sys.tunnelDNS = slices.Clone(o.TunnelDNS)
	r := &Resolver{
		fixed: slices.Clone(o.Servers), custom: o.Lookup, bypass: o.Bypass, log: log, system: sys, timeout: lookupTimeout,
		gate: &gate{hook: o.Firewall, log: log}, store: openStore(o.StateDir, log),
	}
	if r.custom == nil {
		r.servers()
	}
	return r
}

// Lookup returns at most 16 addresses to try, the likeliest first, within about
// five seconds. They are up to 8 of the answer's, and those that [Resolver.Confirm]
// has named, since the answer may be forged. If DNS fails it returns what is
// remembered, if anything. The host may be an IP address. Search domains are not applied.
func (r *Resolver) Lookup(ctx context.Context, host string) ([]netip.Addr, error) {
	if addr, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{addr.Unmap()}, nil
	}
	name, err := canonical(host)
	if err != nil {
		return nil, fmt.Errorf("look up %q: %w", host, err)
	}
	find := r.askServers
	if r.custom != nil {
		find = r.askCustom
	} else if pinned := interleave(r.system.local(name)); len(pinned) > 0 {
		r.store.addAnswer(name, pinned)
		return pinned, nil // the network cannot forge the hosts file
	}
	addrs, err := find(ctx, name)
	if err == nil {
		return r.store.addAnswer(name, addrs), nil
	}
	if last := r.store.answer(name); last != nil {
		r.log.Warn("look-up failed; using the last good answer", "host", name, "error", err)
		return last, nil
	}
	return nil, fmt.Errorf("look up %s: %w", name, err)
}

// Confirm notes that addr has carried the tunnel to host, so that no answer makes
// the Resolver forget it. Call it only on authenticated proof. It may write to
// the disk, and does nothing if host is empty or an IP address.
func (r *Resolver) Confirm(host string, addr netip.Addr) {
	if _, err := netip.ParseAddr(host); err == nil || !addr.IsValid() {
		return
	}
	if name, err := canonical(host); err == nil {
		r.unconfirmed.remove(name)
		r.store.confirm(name, addr.Unmap())
	}
}

func (r *Resolver) askCustom(ctx context.Context, name string) ([]netip.Addr, error) {
	ctx, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()
	found, err := r.custom(ctx, name)
	if err != nil {
		return nil, err
	}
	var addrs []netip.Addr
	for _, addr := range found {
		if addr.IsValid() {
			addrs = append(addrs, addr.Unmap())
		}
	}
	if len(addrs) == 0 {
		return nil, errors.New("no address")
	}
	return interleave(addrs), nil
}

// Remembered returns host's last answer and confirmed addresses, or nil. It does no I/O.
func (r *Resolver) Remembered(host string) []netip.Addr {
	name, err := canonical(host)
	if err != nil {
		return nil
	}
	return r.store.answer(name)
}

// servers looks at the system afresh, because the network may have changed.
func (r *Resolver) servers() []netip.AddrPort {
	if len(r.fixed) > 0 {
		return r.fixed
	}
	found, sure := r.system.upstream()
	if sure {
		r.store.setServers(found)
	} else {
		// Either list may be the right one: the tunnel may have rewritten the
		// file, or a new network may have.
		found = distinct(append(r.store.servers(), found...))
	}
	var servers []netip.AddrPort
	for _, addr := range atMost(maxServers, found) {
		servers = append(servers, netip.AddrPortFrom(addr, 53))
	}
	return servers
}

// HasOnlyForwarders reports whether the system's servers are all on loopback.
func (r *Resolver) HasOnlyForwarders() bool {
	found, _ := r.system.upstream()
	return len(r.fixed) == 0 && len(found) > 0 && found[0].IsLoopback()
}

func isLocalhost(name string) bool {
	return name == "localhost" || strings.HasSuffix(name, ".localhost")
}
