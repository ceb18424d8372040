// Package nftables is a kill switch for Linux.
//
// From [Open] on, only these leave the host, or are forwarded by it: traffic on
// loopback and into the tunnel, DHCP and neighbour discovery, and marked traffic
// to the endpoints given to [KillSwitch.Allow]. The rules are a table of their
// own, which outlives a crash and is put back if another program changes it.
//
// Everything here needs CAP_NET_ADMIN. On other systems it returns an error
// that matches [errors.ErrUnsupported].
package nftables

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/wgmux/wgmux/firewall"
)

// maxEndpoints keeps a batch and its replies within the socket's buffers.
const maxEndpoints = 1024

var errNoMark = errors.New("needs a firewall mark: set FwMark in WireGuard's config, and mark the transports' sockets with the same")

// Options configure a kill switch.
type Options struct {
	// Tunnel names the WireGuard interface, which need not exist yet.
	Tunnel string
	// Mark is the firewall mark of the transports' sockets. It must not be zero.
	Mark uint32
	// AllowLAN also lets out unmarked traffic to private, link-local and local
	// multicast addresses, except DNS.
	AllowLAN bool
	// Logger hears when the rules had to be put back. It may be nil.
	Logger *slog.Logger
}

// A KillSwitch blocks what would leave outside a tunnel. Its methods may run
// concurrently.
type KillSwitch struct {
	options Options
	table   *table

	mu      sync.Mutex
	allowed []firewall.Endpoint
	closed  bool
}

// Open puts the kill switch in force, with no endpoint allowed. It replaces one
// that a dead process left for this tunnel, with no gap, and fails if that
// process still runs. It also does what [RestoreMark] does.
func Open(o Options) (*KillSwitch, error) {
	if err := checkTunnel(o.Tunnel); err != nil {
		return nil, fmt.Errorf("kill switch: %w", err)
	}
	if o.Mark == 0 {
		return nil, fmt.Errorf("kill switch: %w", errNoMark)
	}
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	t, err := openKillSwitch(o)
	if err != nil {
		return nil, fmt.Errorf("kill switch: %w", err)
	}
	return &KillSwitch{options: o, table: t}, nil
}

// Allow replaces the allowed endpoints, of which there may be 1024, in one
// atomic step. It is a [firewall.Hook].
func (k *KillSwitch) Allow(allowed []firewall.Endpoint) error {
	if len(allowed) > maxEndpoints {
		return fmt.Errorf("kill switch: %d endpoints are more than the limit of %d", len(allowed), maxEndpoints)
	}
	for _, e := range allowed {
		known := e.Protocol == firewall.UDP || e.Protocol == firewall.TCP
		if !e.Addr.IsValid() || !known {
			return fmt.Errorf("kill switch: %v is not an IP address and port for UDP or TCP", e.Addr)
		}
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.closed {
		return fmt.Errorf("kill switch: %w", net.ErrClosed)
	}
	if err := k.table.allow(k.options, allowed); err != nil {
		// Neither what was refused nor what was given up may come with a repair.
		k.allowed = slices.DeleteFunc(k.allowed, func(e firewall.Endpoint) bool { return !slices.Contains(allowed, e) })
		return fmt.Errorf("kill switch: %w", errors.Join(err, k.table.allow(k.options, k.allowed)))
	}
	k.allowed = slices.Clone(allowed)
	return nil
}

// Close removes the rules, so traffic flows freely. It may be called again.
func (k *KillSwitch) Close() error {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.closed = true
	return k.table.Close()
}

// RestoreMark gives replies to marked TCP sockets the mark too, until the
// result is closed. Under wg-quick's full tunnel, strict reverse-path filtering
// (rp_filter=1) drops them otherwise: wg-quick does this for UDP only.
func RestoreMark(mark uint32) (io.Closer, error) {
	if mark == 0 {
		return nil, fmt.Errorf("restore marks: %w", errNoMark)
	}
	t, err := openMarkTable(mark)
	if err != nil {
		return nil, fmt.Errorf("restore marks: %w", err)
	}
	return t, nil
}

// Remove removes what dead processes left: the kill switch of one tunnel, or of
// all if tunnel is empty, and every table of [RestoreMark]. It returns the names
// of the tables. One whose process still runs stays, and the error says so.
func Remove(tunnel string) (removed []string, err error) {
	if tunnel != "" {
		if err := checkTunnel(tunnel); err != nil {
			return nil, err
		}
	}
	return remove(tunnel)
}

// checkTunnel follows the kernel's rule for names.
func checkTunnel(name string) error {
	odd := func(r rune) bool { return strings.ContainsRune("/:", r) || unicode.IsSpace(r) || unicode.IsControl(r) }
	reserved := name == "." || name == ".."
	switch {
	case name == "":
		return errors.New("needs the name of the tunnel's interface")
	case len(name) > 15 || reserved || strings.ContainsFunc(name, odd):
		return fmt.Errorf("%q is not an interface name: want at most 15 bytes, with no blank, slash or colon", name)
	}
	return nil
}
