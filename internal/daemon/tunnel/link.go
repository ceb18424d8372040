package tunnel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/wgmux/wgmux/internal/config"
	"github.com/wgmux/wgmux/internal/config/link"
	"github.com/wgmux/wgmux/internal/config/usage"
	"github.com/wgmux/wgmux/internal/daemon"
	"github.com/wgmux/wgmux/internal/wg/wgconf"
	"github.com/wgmux/wgmux/transport"
)

// LinkPath returns the file that has the link, or is to keep it. Without
// LinkFile and WireGuard it is empty.
func (s Settings) LinkPath() string {
	if s.LinkFile != "" || s.WireGuard == "" {
		return s.LinkFile
	}
	return filepath.Join(daemon.ConfigDir, wgconf.NameOf(s.WireGuard)+".link")
}

func (p *plan) checkLinkFile() error {
	if len(p.Via) > 0 && p.LinkFile != "" {
		return usage.Errorf("--via takes the place of a link; give it or --link-file, not both")
	}
	if strings.Contains(p.LinkFile, "://") {
		return usage.Bad("link-file", "give the name of a file that holds the link, not the link itself")
	}
	return nil
}

// readLink is for a front that may have no terminal, so the file must exist.
func (p *plan) readLink() error {
	if err := p.checkLinkFile(); err != nil {
		return err
	}
	l, err := link.ReadFile(p.LinkFile)
	if errors.Is(err, fs.ErrNotExist) {
		return usage.Bad("link-file", `%w; save the link from "wgmux init" there`, err)
	}
	if err != nil {
		return usage.Bad("link-file", "%w", err)
	}
	return p.useLink(l)
}

// readOrAskLink takes the link that is stored for wg, or else asks for one.
func (p *plan) readOrAskLink(ctx context.Context, wg *wgconf.Config) error {
	p.LinkFile = p.LinkPath()
	l, err := link.ReadFile(p.LinkFile)
	if errors.Is(err, fs.ErrNotExist) {
		l, p.pasted, err = p.User.AskLink(ctx)
	} else if err != nil {
		err = fmt.Errorf("%w; remove that file to be asked for a link", err)
	}
	if errors.Is(err, link.ErrNoAnswer) {
		return usage.Errorf("there is no link in %s, and none was given; run this in a terminal and paste it, or use --via", p.LinkFile)
	}
	if err != nil {
		return usage.Errorf("%w", err)
	}
	if err := p.useLink(l); err != nil {
		return err
	}
	return p.takeServerFromLink(wg)
}

func (p *plan) useLink(l link.Link) error {
	if l.Secret != (transport.Secret{}) {
		daemon.WarnIfReadable(p.LinkFile, p.Logger)
	}
	via, lacking, err := config.Usable(l.Via)
	if err != nil {
		return usage.Errorf("%w", err)
	}
	if lacking != "" {
		p.User.Note("This wgmux lacks some of the link's transports, and goes on without them: " + lacking)
	}
	p.link = &l
	p.Via = via
	p.Trust = slices.Concat(p.Trust, l.Trust)
	return nil
}

// takeServerFromLink does nothing if the settings name a server. Wg may be nil.
func (p *plan) takeServerFromLink(wg *wgconf.Config) error {
	named := p.Peer != "" || p.ServerKey != transport.Key{}
	key := p.link.ServerKey
	if named || key == (transport.Key{}) {
		return nil
	}
	if wg != nil && !hasPeer(wg, key) {
		return usage.Errorf("the link is for the server %v, which is no peer in %s; use that server's config, or another link in %s",
			key, cmp.Or(wg.Path, wg.Name), p.LinkFile)
	}
	p.ServerKey = key
	return nil
}

func hasPeer(wg *wgconf.Config, key transport.Key) bool {
	return slices.ContainsFunc(wg.Peers, func(peer wgconf.Peer) bool { return peer.PublicKey == key })
}

// storePasted does nothing if the link has come from its file.
func (p *plan) storePasted() error {
	if p.pasted == "" {
		return nil
	}
	if err := link.WriteFile(p.LinkFile, p.pasted); err != nil {
		return fmt.Errorf("storing the link: %w; name another place with --link-file", err)
	}
	p.User.Tell(fmt.Sprintf("The link is stored in %s.", p.LinkFile))
	return nil
}
