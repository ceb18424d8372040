package route

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/wgmux/wgmux/firewall"
)

// maxKept bounds the routes to addresses that are out of use.
const maxKept = 256

// A Detour serves one tunnel. Its methods may run concurrently.
type Detour struct {
	tunnel string
	mark   uint32
	coming []netip.Prefix

	mu        sync.Mutex
	endpoints []firewall.Endpoint
	closed    bool
}

// New changes nothing yet. Coming are prefixes that the main table is about to
// route into the tunnel, so that no packet has to loop first.
func New(tunnel string, mark uint32, coming []netip.Prefix) *Detour {
	return &Detour{tunnel: tunnel, mark: mark, coming: coming}
}

// tableOf is far from the numbers that people pick, and can be found after a
// crash. The mark's own number is wg-quick's table.
func tableOf(mark uint32) uint32 { return mark | 0x77670000 }

// Set replaces the endpoints that must stay outside the tunnel.
func (d *Detour) Set(endpoints []firewall.Endpoint) error {
	d.mu.Lock()
	d.endpoints = endpoints
	d.mu.Unlock()
	return d.Sync()
}

// Sync follows a change of the network.
func (d *Detour) Sync() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed {
		return nil
	}
	if err := withKernel(d.sync); err != nil {
		return fmt.Errorf("routing around the tunnel: %w", err)
	}
	return nil
}

func (d *Detour) sync(k kernel) error {
	table := tableOf(d.mark)
	tunnelIndex := indexOf(d.tunnel)
	s, err := k.snapshot()
	if err != nil {
		return err
	}
	present := slices.DeleteFunc(slices.Clone(s.routes), func(r route) bool { return r.table != table })
	var wanted []route
	for _, addr := range d.addresses(present) {
		r, ok := s.outside(d.endpointAt(addr), d.mark, tunnelIndex)
		if !ok {
			r = unreachable(addr) // an error is better than a loop
		}
		r.to = netip.PrefixFrom(addr, addr.BitLen())
		r.table = table
		r.metric = 1
		wanted = append(wanted, r)
	}
	// Only differences are written, since each write is news to every watcher.
	for _, r := range present {
		if !slices.ContainsFunc(wanted, func(w route) bool { return w.to == r.to }) {
			err = errors.Join(err, k.deleteRoute(r))
		}
	}
	for _, r := range wanted {
		if !slices.Contains(present, r) {
			err = errors.Join(err, k.replaceRoute(r))
		}
	}
	return errors.Join(err, d.syncRules(k, s.rules, wanted))
}

// addresses returns those that need a route. One that is out of use keeps its
// route: a multiplexer takes each write for a new network, and would race again.
func (d *Detour) addresses(present []route) (all []netip.Addr) {
	for _, e := range d.endpoints {
		addr := e.Addr.Addr().Unmap()
		willLoop := slices.ContainsFunc(d.coming, func(p netip.Prefix) bool { return p.Contains(addr) })
		routed := slices.ContainsFunc(present, func(r route) bool { return r.to.Addr() == addr })
		if willLoop || routed || d.loops(e) {
			all = append(all, addr)
		}
	}
	for _, r := range present[:min(len(present), maxKept)] {
		all = append(all, r.to.Addr())
	}
	slices.SortFunc(all, netip.Addr.Compare)
	return slices.Compact(all)
}

func unreachable(addr netip.Addr) route {
	r := route{kind: unix.RTN_UNREACHABLE}
	if addr.Is6() {
		r.device = 1 // loopback, as the kernel lists it
	}
	return r
}

// endpointAt returns the first with that address, since rules may go by port.
func (d *Detour) endpointAt(addr netip.Addr) firewall.Endpoint {
	for _, e := range d.endpoints {
		if e.Addr.Addr().Unmap() == addr {
			return e
		}
	}
	return firewall.Endpoint{Addr: netip.AddrPortFrom(addr, 0)}
}

// syncRules puts the rule first again if a later one has got ahead of it.
func (d *Detour) syncRules(k kernel, rules []rule, wanted []route) (err error) {
	for _, r := range wanted {
		family := familyOf(r.to.Addr())
		ours := slices.IndexFunc(rules, func(x rule) bool { return x.family == family && x.table == r.table })
		if ours >= 0 {
			overtaken := slices.ContainsFunc(rules[:ours], func(x rule) bool { return x.family == family && x.priority > 0 })
			if !overtaken || !slices.ContainsFunc(d.endpoints, d.loops) {
				continue
			}
			err = errors.Join(err, k.deleteRule(rules[ours]))
		}
		first := lookUp(family, r.table)
		first.mark = exactly(d.mark)
		err = errors.Join(err, k.addRule(first))
		rules = slices.Insert(rules, 0, first)
		if family == unix.AF_INET {
			// So that strict reverse-path filtering heeds a reply's mark. wg-quick
			// does the same, and leaves it too. A container may refuse.
			_ = os.WriteFile("/proc/sys/net/ipv4/conf/all/src_valid_mark", []byte("1"), 0)
		}
	}
	return err
}

func (d *Detour) loops(e firewall.Endpoint) bool {
	device, err := Device(e, d.mark)
	return err == nil && device == d.tunnel
}

// Close removes the routes and rules, for good.
func (d *Detour) Close() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.closed = true
	return Remove(d.mark)
}

// Remove removes what a [Detour] with that mark has left.
func Remove(mark uint32) error {
	err := withKernel(func(k kernel) error {
		routes, routesErr := k.routes()
		rules, err := k.rules()
		for _, r := range rules {
			if r.table == tableOf(mark) {
				err = errors.Join(err, k.deleteRule(r))
			}
		}
		for _, r := range routes {
			if r.table == tableOf(mark) {
				err = errors.Join(err, k.deleteRoute(r))
			}
		}
		return errors.Join(routesErr, err)
	})
	if err != nil {
		return fmt.Errorf("removing routing table %d and its rules: %w", tableOf(mark), err)
	}
	return nil
}
