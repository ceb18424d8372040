package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/wgmux/wgmux/internal/config"
	"github.com/wgmux/wgmux/internal/config/link"
	"github.com/wgmux/wgmux/internal/config/usage"
	"github.com/wgmux/wgmux/internal/wg/wgconf"
	"github.com/wgmux/wgmux/internal/wg/wgquick"
)

// run checks everything that it can before it changes anything.
func (f *upFlags) run(cmd *cobra.Command) error {
	file, err := f.open()
	if err != nil {
		return err
	}
	listen, err := loopbackAddress(f.listen)
	if err != nil {
		return usage.Bad("listen", "%w", err)
	}
	if os.Geteuid() != 0 {
		return errNotRoot
	}
	if len(f.via) == 0 {
		if err := f.useLink(cmd, file.Config); err != nil {
			return err
		}
	}
	if err := f.chooseMark(file.Config); err != nil {
		return err
	}
	f.stateDir = cmp.Or(f.stateDir, filepath.Join(stateRoot, f.tunnel))
	if err := wgquick.Find(); err != nil {
		return err
	}
	tunnel, err := wgquick.Claim(f.tunnel)
	if err != nil {
		return err
	}
	defer tunnel.Release()
	return f.clientFlags.run(cmd, func(ctx context.Context, c *client) error {
		if !slices.ContainsFunc(file.Peers, func(p wgconf.Peer) bool { return p.PublicKey == c.ServerKey }) {
			return usage.Bad("server-key", "that is no peer in %s", file.Path)
		}
		if f.pasted != "" {
			if err := link.WriteFile(f.linkFile, f.pasted); err != nil {
				return fmt.Errorf("storing the link: %w; name another place with --link-file", err)
			}
			fmt.Fprintf(cmd.OutOrStdout(), "The link is stored in %s.\n", f.linkFile)
		}
		q := quickTunnel{client: c, tunnel: tunnel, file: file, out: cmd.OutOrStdout()}
		return q.serve(ctx, listen)
	})
}

func loopbackAddress(s string) (string, error) {
	if s == "" {
		return "", nil
	}
	host, port, err := config.SplitAddress(s, "")
	if err != nil {
		return "", err
	}
	if addr, err := netip.ParseAddr(cmp.Or(host, "127.0.0.1")); err != nil || !addr.IsLoopback() {
		return "", errors.New("give a loopback address, as in 127.0.0.1:51821, so that no bare WireGuard leaves")
	}
	return net.JoinHostPort(host, port), nil
}

// chooseMark does now what wg-quick would do too late for the sidecar.
func (f *upFlags) chooseMark(wg *wgconf.Config) (err error) {
	mark := wg.FwMark
	if f.mark != "" {
		if mark, err = wgconf.ParseMark(f.mark); err != nil {
			return usage.Bad("fwmark", "%w", err)
		}
	}
	if mark == 0 {
		if mark, err = wgquick.FreeMark(); err != nil {
			return fmt.Errorf("looking for a free mark: %w", err)
		}
	}
	f.mark = fmt.Sprint(mark)
	return nil
}

// takeDown stops the "wgmux up" of that name, and undoes what a dead one left.
// With no name it stops none, and undoes what any has left.
func takeDown(cmd *cobra.Command, name string) (found bool, failures error) {
	for _, other := range wgquick.Names() {
		var tunnel *wgquick.Tunnel
		var stopped, left bool
		var err error
		switch name {
		case "":
			tunnel, err = wgquick.Claim(other)
		case other:
			tunnel, stopped, err = wgquick.Seize(cmd.Context(), name)
		default:
			continue
		}
		if err == nil {
			left, err = tunnel.Down(slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil)))
			tunnel.Release()
		}
		if err == nil && (stopped || left) {
			fmt.Fprintln(cmd.OutOrStdout(), "took down", other)
		}
		found, failures = true, errors.Join(failures, err)
	}
	return found, failures
}
