package tunnel

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/internal/host/route"
	"github.com/wgmux/wgmux/transport"
)

// warnings says what is wrong with the tunnel's routes or MTU, and what to change.
func (h *host) warnings() []string {
	warnings := []string{}
	if loop := h.loop(); loop != "" {
		warnings = append(warnings, loop)
	}
	if mtu := h.mtuWarning(); mtu != "" {
		warnings = append(warnings, mtu)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, subject := range slices.Sorted(maps.Keys(h.noticed)) {
		warnings = append(warnings, h.noticed[subject]...)
	}
	return warnings
}

// notice replaces the warnings on a subject, and logs those that are new.
func (h *host) notice(subject string, warnings ...string) {
	h.mu.Lock()
	same := slices.Equal(h.noticed[subject], warnings)
	if h.noticed == nil {
		h.noticed = map[string][]string{}
	}
	h.noticed[subject] = warnings
	if len(warnings) == 0 {
		delete(h.noticed, subject)
	}
	h.mu.Unlock()
	if !same {
		h.logWarnings()
	}
}

// remotes returns those that are in use or being tried.
func (h *host) remotes() []firewall.Endpoint {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.allowed
}

func (h *host) loop() string {
	for _, e := range h.remotes() {
		pinned := slices.ContainsFunc(h.peers.Load().candidates(), func(c transport.Candidate) bool {
			return c.Device != "" && c.Protocol == e.Protocol && strings.HasSuffix(c.Address, fmt.Sprint(":", e.Addr.Port()))
		})
		if loop := h.loopTo(e); loop != "" && !pinned {
			return loop
		}
	}
	return ""
}

func (h *host) loopTo(e firewall.Endpoint) string {
	mark := h.currentMark()
	device, err := route.Device(e, mark)
	if err != nil || !h.isTunnel(device) {
		return ""
	}
	fix := "set FwMark in WireGuard's config, and give the same number to --fwmark"
	if mark != 0 {
		fix = fmt.Sprintf("use AllowedIPs = 0.0.0.0/0 with FwMark = %d, or route that address around the tunnel", mark)
	}
	return fmt.Sprintf("routing loop: packets to %v enter the tunnel %s; %s", e.Addr.Addr(), device, fix)
}

// isTunnel takes any WireGuard interface for the tunnel, if its name is unknown.
func (h *host) isTunnel(device string) bool {
	return device == h.tunnel || (h.tunnel == "" && !h.noInterface && route.IsWireGuard(device))
}

func (h *host) currentMark() uint32 {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.mark
}

// logWarnings logs each warning when it first appears.
func (h *host) logWarnings() {
	warnings := h.warnings()
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, warning := range warnings {
		if !slices.Contains(h.logged, warning) {
			h.log.Warn(warning)
		}
	}
	h.logged = warnings
}
