package tunnel

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/internal/config/usage"
	"github.com/wgmux/wgmux/internal/host/route"
	"github.com/wgmux/wgmux/internal/wg/wgconf"
	"github.com/wgmux/wgmux/internal/wg/wgquick"
)

// runQuick checks everything that it can before it changes anything.
func (p *plan) runQuick(ctx context.Context) error {
	file, err := p.openConfig()
	if err != nil {
		return err
	}
	if os.Geteuid() != 0 {
		return errNotRoot
	}
	if file, err = p.findServers(ctx, file); err != nil {
		return err
	}
	p.lateKey = len(file.Hooks) > 0
	if err := p.chooseMark(file); err != nil {
		return err
	}
	p.StateDir = cmp.Or(p.StateDir, filepath.Join(stateRoot, p.Interface))
	if err := wgquick.Find(); err != nil {
		return err
	}
	tunnel, err := wgquick.Claim(p.Interface)
	if err != nil {
		return err
	}
	defer tunnel.Release()

	q := &quickTunnel{tunnel: tunnel, file: file, user: p.User, detour: route.New(p.Interface, *p.Mark, mainRoutes(file))}
	p.onAllow = func(allowed []firewall.Endpoint) { q.warn(q.detour.Set(allowed)) }
	// A socket keeps the source address of the route that it first finds, so
	// none may be made between a change of network and its notice.
	p.onSocket = func(string, syscall.RawConn) error {
		q.warn(q.detour.Sync())
		return nil
	}
	return p.run(ctx, func(ctx context.Context, in *instance) error {
		if !mayHavePeer(file.Config, in.peers()[0].env.ServerKey) {
			return usage.Bad("server-key", "that is no peer in %s", file.Path)
		}
		if err := p.storePasted(); err != nil {
			return err
		}
		q.instance = in
		return q.serve(ctx)
	})
}

// chooseMark does now what wg-quick would do too late for the sidecar.
func (p *plan) chooseMark(file *wgconf.File) error {
	p.Mark = cmp.Or(p.Mark, new(file.FinalMark()))
	if *p.Mark != 0 {
		return nil
	}
	free, err := wgquick.FreeMark(file.RoutesByMark())
	if err != nil {
		return fmt.Errorf("looking for a free mark: %w", err)
	}
	p.Mark = &free
	return nil
}
