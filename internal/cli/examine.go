package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"

	"github.com/wgmux/wgmux/bypass"
	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/internal/daemon/doctor"
	"github.com/wgmux/wgmux/internal/host/route"
	"github.com/wgmux/wgmux/internal/wg/wgconf"
	"github.com/wgmux/wgmux/multiplexer"
	"github.com/wgmux/wgmux/transport"
)

// serveDoctor examines a running client. The private key never crosses the
// socket: a request can only say where it is.
func (c *client) serveDoctor(wireguard string) http.HandlerFunc {
	var one sync.Mutex // two would spoil each other's handshakes
	return func(w http.ResponseWriter, r *http.Request) {
		if !one.TryLock() {
			http.Error(w, "another doctor is at work; wait for it", http.StatusConflict)
			return
		}
		defer one.Unlock()
		report, err := c.examine(r.Context(), cmp.Or(r.URL.Query().Get("wireguard"), wireguard))
		if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		_ = json.NewEncoder(w).Encode(report) // the asker sees a failure
	}
}

func (c *client) examine(ctx context.Context, wireguard string) (report doctor.Report, err error) {
	h, m := c.host, c.multiplexer.Load()
	if !h.opened.Load() {
		return report, errors.New("the client is still starting; try again")
	}
	idle := m.Status().State == multiplexer.Idle
	if idle { // or closed, as a tunnel's is while its interface is down
		if m, err = c.spareMultiplexer(); err != nil {
			return report, err
		}
		defer m.Close()
	}
	mtu := c.status().MTU
	report, err = doctor.Examine(ctx, doctor.Patient{
		Multiplexer: m,
		Status:      c.status,
		Candidates:  c.offers.Candidates(),
		Secret:      c.options.Secret != transport.Secret{},
		MTU:         min(mtu, cmp.Or(h.linkMTU(), mtu)),
		Identity:    func() (*wgconf.Identity, error) { return c.identity(wireguard, idle) },
		Loop: func(candidate transport.Candidate, to firewall.Endpoint) string {
			if candidate.Device != "" {
				return ""
			}
			return h.loopTo(to)
		},
	})
	for _, warning := range h.warnings() {
		report.Warn(warning)
	}
	return report, err
}

// spareMultiplexer has the client's resolvers, mark and firewall, and carries nothing.
func (c *client) spareMultiplexer() (*multiplexer.Multiplexer, error) {
	o := c.options
	o.OnCommit, o.OnCatalogue, o.WatchNetwork, o.Firewall = nil, nil, false, c.host.firewall.Hook()
	if mark := c.host.currentMark(); mark != 0 {
		o.Bypass = bypass.Mark(mark)
	}
	return multiplexer.New(c.candidates, o)
}

// identity returns the keys for the doctor's handshakes. If the client is idle,
// the tunnel may be up all the same, by another way.
func (c *client) identity(wireguard string, idle bool) (*wgconf.Identity, error) {
	if wireguard = cmp.Or(wireguard, c.host.tunnel); wireguard == "" {
		return nil, errors.New(`the private key is unknown; name WireGuard's interface or config file, as in "wgmux doctor wg0"`)
	}
	wg, err := wgconf.Load(wireguard)
	if err != nil {
		return nil, err
	}
	id, err := wg.Identity(c.options.ServerKey)
	switch {
	case err != nil:
		return nil, err
	case id.Public != c.options.ClientKey:
		return nil, fmt.Errorf("the public key of %s is %v, which is not the --client-key; correct that", wg.Name, id.Public)
	case idle:
		return id, checkUnused(id, cmp.Or(c.host.tunnel, wg.Name))
	}
	return id, nil
}

// checkUnused looks at every WireGuard interface, since a file's name need not be that of its own.
func checkUnused(id *wgconf.Identity, expected string) error {
	links, err := net.Interfaces()
	if err != nil {
		return err
	}
	for _, link := range links {
		if link.Name != expected && !route.IsWireGuard(link.Name) {
			continue
		}
		if used, err := id.InSession(link.Name); err != nil {
			return err
		} else if used {
			return fmt.Errorf("%s has made one in the last 3 minutes, so it may be in use; take it down and try again", link.Name)
		}
	}
	return nil
}
