package multiplexer

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/netip"
	"time"

	"github.com/wgmux/wgmux/bypass"
	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/transport"
)

// Options configure a [Multiplexer]. Only ClientKey is required.
//
// The functions run on the multiplexer's own goroutines, never inside Send.
// They should return soon, since dials wait for them, and must not call Close,
// which does too.
type Options struct {
	// ClientKey is this end's public key. It validates responses.
	ClientKey transport.Key
	// ServerKey is the peer's. With it, a stray initiation disturbs nothing.
	ServerKey transport.Key
	// Secret, if set, must be the relay's too. A candidate for any other
	// server needs [transport.Candidate.NoControl].
	Secret transport.Secret
	// Mode is how many paths carry the tunnel at once.
	Mode Mode
	// Metered keeps the tunnel on a path for as long as that answers. No other
	// is tested, so none is shown to the network until this one fails.
	Metered bool

	// Firewall is widened before a race, a look-up or any other new path, narrowed
	// to the path in use at commit, and emptied by Close.
	Firewall firewall.Hook
	// Bypass sees every socket, those for DNS included.
	Bypass bypass.Hook
	// OnCommit hears of each new path, before the others are stopped.
	OnCommit func(candidate string, endpoint firewall.Endpoint)
	// OnCatalogue hears the SHA-256 of the catalogue that the app's relay has
	// published, first and at each change; zero means none. It must not wait
	// for [Multiplexer.Fetch], which gets the catalogue itself.
	OnCatalogue func(digest [32]byte)
	// OnMTU hears [Status.MTU], first and at each change.
	OnMTU func(mtu int)

	// Stagger is the mean time between two candidates' starts, since a burst of
	// odd flows can itself trigger a block. Zero means 200 ms, and a negative
	// value starts all at once.
	Stagger time.Duration
	// PathMTU is the largest IP packet that the network carries: 1280 or more.
	// Zero means 1500. A path that carries less is found out; see [Status.MTU].
	PathMTU int
	// WatchNetwork calls [Multiplexer.NetworkChanged] on waking from sleep
	// and, on Linux, when a link, address or route changes.
	WatchNetwork bool

	// Resolvers are the DNS servers for candidates' names. The default is the
	// system's upstream servers, as they were before the tunnel came up.
	Resolvers []netip.AddrPort
	// TunnelDNS are the servers that the tunnel brings. They are not taken for the
	// system's, unless the network had them before the tunnel came up.
	TunnelDNS []netip.Addr
	// Lookup, if set, finds the addresses of a name in place of Resolvers. Its
	// queries are the app's to keep outside the tunnel, and to let through
	// the firewall. Calls may overlap.
	Lookup func(ctx context.Context, host string) ([]netip.Addr, error)
	// StateDir, if set, keeps the last good DNS answers across restarts.
	StateDir string

	// Logger may be nil.
	Logger *slog.Logger
}

// complete fills in the defaults, and checks the rest.
func (o *Options) complete() error {
	o.Stagger = max(cmp.Or(o.Stagger, 200*time.Millisecond), 0)
	o.PathMTU = cmp.Or(o.PathMTU, transport.DefaultPathMTU)
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	switch {
	case o.ClientKey == transport.Key{}:
		return errors.New("multiplexer: Options.ClientKey is required")
	case o.Mode > Aggregate:
		return errors.New("multiplexer: Options.Mode is not one of the modes")
	case o.PathMTU < 1280 || o.PathMTU > 65535:
		return errors.New("multiplexer: Options.PathMTU must be from 1280 to 65535")
	}
	return nil
}
