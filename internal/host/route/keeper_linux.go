package route

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"

	"github.com/jsimonetti/rtnetlink/v2"
	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"
)

// A Keeper puts back what wg-quick has set up, when another program removes it.
// Network managers do that to rules and routes that they do not know.
type Keeper struct {
	tunnel    string
	mark      uint32
	addresses []netip.Prefix
	routes    []route
	rules     []rule
}

// NewKeeper notes which of a tunnel's addresses, routes and rules exist now.
func NewKeeper(tunnel string, mark uint32, addresses, routed []netip.Prefix) (*Keeper, error) {
	s, err := takeSnapshot()
	link, linkErr := net.InterfaceByName(tunnel)
	if err := errors.Join(err, linkErr); err != nil {
		return nil, err
	}
	k := &Keeper{tunnel: tunnel, mark: mark, rules: quickRules(s.rules, mark)}
	present := AddressesOf(link)
	k.addresses = slices.DeleteFunc(slices.Clone(addresses), func(p netip.Prefix) bool { return !slices.Contains(present, p) })
	own := map[netip.Prefix]bool{}
	for _, p := range slices.Concat(routed, addresses) {
		own[p.Masked()] = true
	}
	k.routes = slices.DeleteFunc(s.routes, func(r route) bool { return int(r.device) != link.Index || !own[r.to] })
	return k, nil
}

// Repair returns the kinds of thing that it has put back.
func (k *Keeper) Repair() (repaired []string, err error) {
	link, _ := net.InterfaceByName(k.tunnel)
	if link == nil { // which is the end of the tunnel
		return nil, nil
	}
	err = withKernel(func(kern kernel) (failures error) {
		note := func(kind string, err error) {
			if err != nil {
				failures = errors.Join(failures, fmt.Errorf("putting back the %s of %s: %w", kind, k.tunnel, err))
			} else if !slices.Contains(repaired, kind) {
				repaired = append(repaired, kind)
			}
		}
		if link.Flags&net.FlagUp == 0 {
			note("state", kern.change(unix.RTM_NEWLINK, 0, &rtnetlink.LinkMessage{Index: uint32(link.Index), Flags: unix.IFF_UP, Change: unix.IFF_UP}))
		}
		present := AddressesOf(link)
		for _, p := range k.addresses {
			if !slices.Contains(present, p) {
				note("addresses", kern.addAddress(link.Index, p))
			}
		}
		s, err := kern.snapshot()
		if err != nil {
			return errors.Join(failures, err)
		}
		for _, r := range k.missingRoutes(s) {
			note("routes", kern.replaceRoute(r))
		}
		for _, r := range k.rules {
			if !slices.Contains(s.rules, r) {
				note("routing rules", kern.addRule(r))
			}
		}
		return failures
	})
	return repaired, err
}

// missingRoutes leaves out those whose place another program's route has taken,
// unless that is in the tunnel's own table. Two keepers would fight for ever.
func (k *Keeper) missingRoutes(s snapshot) []route {
	type place struct {
		to            netip.Prefix
		table, metric uint32
	}
	taken := map[place]bool{}
	for _, r := range s.routes {
		if r.table != k.mark || (len(k.routes) > 0 && r.device == k.routes[0].device) {
			taken[place{r.to, r.table, r.metric}] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(k.routes), func(r route) bool { return taken[place{r.to, r.table, r.metric}] })
}

func (k kernel) addAddress(index int, p netip.Prefix) error {
	return k.change(unix.RTM_NEWADDR, netlink.Create|netlink.Replace, &rtnetlink.AddressMessage{
		Family: familyOf(p.Addr()), PrefixLength: uint8(p.Bits()), Index: uint32(index),
		Attributes: &rtnetlink.AddressAttributes{Address: p.Addr().AsSlice(), Local: p.Addr().AsSlice()},
	})
}
