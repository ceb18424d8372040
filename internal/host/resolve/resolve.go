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
}

// New returns a Resolver. Call it before the tunnel comes up if possible, since
// it notes the system's servers.
func New(o Options) *Resolver { return newResolver(o, thisSystem()) }

func newResolver(o Options, sys system) *Resolver {
	log := cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	r := &Resolver{
		fixed: slices.Clone(o.Servers), custom: o.Lookup, bypass: o.Bypass, log: log, system: sys, timeout: lookupTimeout,
		gate: &gate{hook: o.Firewall, log: log}, store: openStore(o.StateDir, log),
	}
	if r.custom == nil {
		r.servers()
	}
	return r
}

// Lookup returns at most 8 addresses, IPv4 and IPv6 by turns, within about five
// seconds. If DNS fails it returns the last good answer, if there is one. The
// host may be an IP address. Search domains are not applied.
func (r *Resolver) Lookup(ctx context.Context, host string) ([]netip.Addr, error) {
	if addr, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{addr.Unmap()}, nil
	}
	name, err := canonical(host)
	if err != nil {
		return nil, fmt.Errorf("look up %q: %w", host, err)
	}
	addrs, err := r.find(ctx, name)
	if err == nil {
		addrs = interleave(addrs)
		r.store.setAnswer(name, addrs)
		return addrs, nil
	}
	if last := r.store.answer(name); last != nil {
		r.log.Warn("look-up failed; using the last good answer", "host", name, "error", err)
		return last, nil
	}
	return nil, fmt.Errorf("look up %s: %w", name, err)
}

func (r *Resolver) find(ctx context.Context, name string) ([]netip.Addr, error) {
	if r.custom != nil {
		return r.askCustom(ctx, name)
	}
	if addrs := r.system.local(name); len(addrs) > 0 {
		return addrs, nil
	}
	return r.race(ctx, name)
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
	return addrs, nil
}

// Remembered returns the last good answer for host, or nil. It does no I/O.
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
	for _, addr := range found[:min(len(found), maxServers)] {
		servers = append(servers, netip.AddrPortFrom(addr, 53))
	}
	return servers
}

// interleave starts with IPv4, which fewer networks lack.
func interleave(addrs []netip.Addr) (mixed []netip.Addr) {
	addrs = distinct(addrs)
	v4 := slices.DeleteFunc(slices.Clone(addrs), netip.Addr.Is6)
	v6 := slices.DeleteFunc(addrs, netip.Addr.Is4)
	for i := range max(len(v4), len(v6)) {
		for _, family := range [][]netip.Addr{v4, v6} {
			if i < len(family) && len(mixed) < maxAddrs {
				mixed = append(mixed, family[i])
			}
		}
	}
	return mixed
}

func distinct(addrs []netip.Addr) (unique []netip.Addr) {
	for _, addr := range addrs {
		if !slices.Contains(unique, addr) {
			unique = append(unique, addr)
		}
	}
	return unique
}

func isLocalhost(name string) bool {
	return name == "localhost" || strings.HasSuffix(name, ".localhost")
}
