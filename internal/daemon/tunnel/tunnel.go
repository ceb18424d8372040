// Package tunnel runs a client on this machine, for "wgmux proxy", "tunnel", "up"
// and "socks". To package multiplexer/client it adds the kill switch, the mark, the
// control socket and the dealings with WireGuard.
package tunnel

import (
	"context"
	"net/netip"
	"time"

	"github.com/wgmux/wgmux/internal/config/link"
	"github.com/wgmux/wgmux/internal/daemon"
	"github.com/wgmux/wgmux/internal/engine"
	"github.com/wgmux/wgmux/multiplexer"
)

// A Front is how WireGuard meets the client.
type Front uint8

// The fronts.
const (
	Sidecar  Front = iota // a UDP port, for a WireGuard that the user sets up
	Device                // wireguard-go in this process
	Quick                 // a sidecar, and wg-quick on a copy of the user's config
	Rootless              // wireguard-go and a network stack in this process; see [RunRootless]
)

// Settings are those of a client. Most have the meaning of the flag of their name.
type Settings struct {
	daemon.Common
	Front      Front
	Via        []string
	LinkFiles  []string // in place of Via; for Quick, one for each peer
	Peer       string
	Listen     string // "host:port"; for Quick, empty means any port
	Interface  string
	Mark       *uint32 // nil for WireGuard's own
	KillSwitch bool
	AllowLAN   bool
	Resolvers  []netip.AddrPort
	Metered    bool
	Stagger    time.Duration // as in [multiplexer.Options]
	Mode       multiplexer.Mode
	Uplinks    engine.Uplinks
	Upstream   engine.Upstream
	OfferHosts []string

	User User
}

// A User is the person at the terminal.
type User interface {
	// AskLink returns a pasted link and its text, or [link.ErrNoAnswer].
	AskLink(context.Context) (link.Link, string, error)
	// Piped reports whether AskLink would read from a pipe or a file.
	Piped() bool
	// Tell shows a result, and the candidates' fates if there are any.
	Tell(headline string, candidates ...multiplexer.CandidateStatus)
	// Note shows a remark that is no result.
	Note(remark string)
}

// Run carries the tunnel until ctx ends, and then undoes what it has set up.
// After a failure, a kill switch stays closed.
func Run(ctx context.Context, s Settings) error {
	p := &plan{Settings: s}
	switch s.Front {
	case Quick:
		return p.runQuick(ctx)
	case Device:
		return p.run(ctx, serveDevice)
	default:
		return p.run(ctx, serveSidecar)
	}
}
