package tunnel

import (
	"cmp"
	"errors"
	"fmt"
	"net"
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
	if r := h.rootless.Load(); r != nil && owned.most != 0 {
		r.SetMTU(h.fittingMTU())
		return
	}
	link, err := net.InterfaceByName(owned.name)
	if err != nil {
		return
	}
	mtu := h.fittingMTU()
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

func (h *host) fittingMTU() int { return min(max(h.peers.Load().mtu(), h.mtu.least), h.mtu.most) }

// mtuWarning says what to set, if packets are too large and nothing makes them fit.
func (h *host) mtuWarning() string {
	all := *h.peers.Load()
	linkMTU := h.linkMTU()
	advice := fmt.Sprintf("set MTU = %d in WireGuard's config", all.mtu())
	for _, p := range all {
		status := p.client.Status()
		switch {
		case linkMTU != 0 && linkMTU <= status.MTU:
		case status.Narrow && status.Splits:
		case status.Narrow:
			return fmt.Sprintf("the path over %s loses large packets; %s", status.Selected, advice)
		case linkMTU != 0:
			return fmt.Sprintf("the MTU of %s is %d, too large for these candidates; %s", cmp.Or(h.tunnel, "the tunnel"), linkMTU, advice)
		case status.Oversize > 0:
			return "packets were too large for the path; " + advice
		}
	}
	return ""
}
