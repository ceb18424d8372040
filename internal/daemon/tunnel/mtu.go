package tunnel

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"

	"github.com/wgmux/wgmux/internal/host/route"
)

// leastIPv6 is the MTU below which Linux takes IPv6 off a link.
const leastIPv6 = 1280

// An ownedMTU is that of an interface which this process has made.
type ownedMTU struct {
	mu          sync.Mutex
	name        string // empty until there is one
	least, most int
	set         int
}

// ownMTU lets the interface's MTU follow the paths', between the two limits.
func (h *host) ownMTU(name string, least, most int) {
	h.mtu.mu.Lock()
	h.mtu.name = name
	h.mtu.least = least
	h.mtu.most = most
	h.mtu.set = most
	h.mtu.mu.Unlock()
	h.fitMTU()
}

// fitMTU makes new connections in the tunnel send packets that need no splitting.
func (h *host) fitMTU() {
	owned := &h.mtu
	owned.mu.Lock()
	defer owned.mu.Unlock()
	link, err := net.InterfaceByName(owned.name)
	if err != nil {
		return
	}
	mtu := owned.most
	for _, p := range *h.peers.Load() {
		if status := p.client.Status(); status.MTU < p.client.MTU() {
			mtu = max(min(mtu, status.MTU), owned.least)
		}
	}
	if mtu == owned.set {
		return // whatever the user has made of it since
	}
	owned.set = mtu
	if mtu == link.MTU {
		return
	}
	switch err := route.SetMTU(link, mtu); {
	case err == nil:
		h.log.Info("changed the MTU to suit the path", "interface", link.Name, "mtu", mtu)
	case !errors.Is(err, errors.ErrUnsupported):
		h.log.Warn("could not change the MTU to suit the path", "interface", link.Name, "error", err)
	}
}

// mtuWarning says what to set, if packets are too large and nothing makes them fit.
func (h *host) mtuWarning() string {
	all := *h.peers.Load()
	linkMTU := h.linkMTU()
	if linkMTU > all.mtu() {
		return fmt.Sprintf("the MTU of %s is %d, too large for these candidates; set MTU = %d in WireGuard's config", h.tunnel, linkMTU, all.mtu())
	}
	for _, p := range all {
		status := p.client.Status()
		if status.MTU < p.client.MTU() && !status.Splits && (linkMTU == 0 || linkMTU > status.MTU) {
			return fmt.Sprintf("the path over %s loses large packets; set MTU = %d in WireGuard's config", status.Selected, status.MTU)
		}
	}
	if linkMTU == 0 && slices.ContainsFunc(all, func(p *peer) bool { return p.client.Status().Oversize > 0 }) {
		return fmt.Sprintf("packets were too large for the path; set MTU = %d in WireGuard's config", all.mtu())
	}
	return ""
}
