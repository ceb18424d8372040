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

var errSeveralLinks = usage.Bad("link-file", `only "wgmux up" takes several; give one`)

// A storedLink has only the URLs that this build can use.
type storedLink struct {
	link.Link
	file   string
	pasted string // its text, if that is to be stored once it has proved usable
}

// LinkPaths returns the files that have the links, or are to keep them. Without
// LinkFiles and WireGuard there is none, unless the front is Rootless.
func (s Settings) LinkPaths() []string {
	if len(s.LinkFiles) == 0 && s.Front == Rootless {
		return []string{s.userLinkPath()}
	}
	if len(s.LinkFiles) > 0 || s.WireGuard == "" {
		return s.LinkFiles
	}
	return []string{filepath.Join(daemon.ConfigDir, wgconf.NameOf(s.WireGuard)+".link")}
}

func (p *plan) checkLinkFiles() error {
	switch {
	case len(p.Via) > 0 && len(p.LinkFiles) > 0:
		return usage.Errorf("--via takes the place of a link; give it or --link-file, not both")
	case slices.ContainsFunc(p.LinkFiles, func(name string) bool { return strings.Contains(name, "://") }):
		return usage.Bad("link-file", "give the name of a file that holds the link, not the link itself")
	case len(p.LinkFiles) > 1 && (p.namesServer() || len(p.SecretFiles) > 0):
		return usage.Bad("link-file", "each of several links has its server and secret; leave --peer, --server-key and --secret-file out")
	}
	return nil
}

// readLink is for a front that may have no terminal, so the file must exist.
func (p *plan) readLink() error {
	if err := p.checkLinkFiles(); err != nil {
		return err
	}
	if len(p.LinkFiles) > 1 {
		return errSeveralLinks
	}
	l, err := link.ReadFile(p.LinkFiles[0])
	if errors.Is(err, fs.ErrNotExist) {
		return usage.Bad("link-file", `%w; save the link from "wgmux init" there`, err)
	}
	if err != nil {
		return usage.Bad("link-file", "%w", err)
	}
	return p.useLink(storedLink{Link: l, file: p.LinkFiles[0]})
}

// readOrAskLinks takes the links that are stored, and asks for the others.
func (p *plan) readOrAskLinks(ctx context.Context) error {
	for _, file := range p.LinkPaths() {
		l, err := p.readOrAskLink(ctx, file)
		if errors.Is(err, link.ErrNoAnswer) {
			return usage.Errorf("there is no link in %s, and none was given; run this in a terminal and paste it, or use --via", cmp.Or(file, "a --link-file"))
		}
		if err != nil {
			return usage.Errorf("%w", err)
		}
		if err := p.useLink(l); err != nil {
			return err
		}
		if err := p.checkServerOf(l); err != nil {
			return err
		}
	}
	return nil
}

func (p *plan) readOrAskLink(ctx context.Context, file string) (storedLink, error) {
	l, err := link.ReadFile(file)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		if len(p.LinkFiles) > 1 {
			p.User.Note(file + " has no link yet.")
		}
		l, pasted, err := p.User.AskLink(ctx)
		return storedLink{Link: l, file: file, pasted: pasted}, err
	case errors.Is(err, link.ErrConfig): // which may be its key's only copy
		return storedLink{}, err
	case errors.Is(err, fs.ErrPermission):
		return storedLink{}, fmt.Errorf("%w; run this as its owner, or name another --link-file", err)
	case err != nil:
		return storedLink{}, fmt.Errorf("%w; remove that file to be asked for a link", err)
	case (p.Front == Quick || p.Front == Rootless) && p.User.Piped():
		// A pipe may stay open and empty, or be a script's own text.
		p.User.Note(fmt.Sprintf("Keeping the link in %s, and not reading standard input. To give another link, remove that file.", file))
	}
	return storedLink{Link: l, file: file}, nil
}

func (p *plan) useLink(l storedLink) error {
	if l.Secret != (transport.Secret{}) || l.Invite != nil {
		daemon.WarnIfReadable(l.file, p.Logger)
	}
	via, lacking, err := config.Usable(l.Via)
	if err != nil {
		return usage.Errorf("%w", err)
	}
	if lacking != "" {
		p.User.Note("This wgmux lacks some of the link's transports, and goes on without them: " + lacking)
	}
	if i := slices.IndexFunc(p.links, func(other storedLink) bool { return other.ServerKey == l.ServerKey }); i >= 0 {
		return usage.Errorf("the links in %s and %s are for the same server; give one for each peer", p.links[i].file, l.file)
	}
	l.Via = via
	p.links = append(p.links, l)
	return nil
}

func (p *plan) namesServer() bool { return p.Peer != "" || p.ServerKey != transport.Key{} }

// checkServerOf wants the link's server among the peers, unless the settings
// name another, or the link brings a config of its own.
func (p *plan) checkServerOf(l storedLink) error {
	if p.wg == nil || l.Invite != nil || p.namesServer() || l.ServerKey == (transport.Key{}) || mayHavePeer(p.wg, l.ServerKey) {
		return nil
	}
	return usage.Errorf("the link is for the server %v, which is no peer in %s; use that server's config, or another link in %s",
		l.ServerKey, cmp.Or(p.wg.Path, p.wg.Name), l.file)
}

// mayHavePeer is also true of a config that leaves its peers to a hook.
func mayHavePeer(wg *wgconf.Config, key transport.Key) bool {
	if len(wg.Peers) == 0 {
		return slices.Contains(wg.Hooks, "PostUp")
	}
	return slices.ContainsFunc(wg.Peers, func(peer wgconf.Peer) bool { return peer.PublicKey == key })
}

// storePasted passes over the links that have come from their files.
func (p *plan) storePasted() error {
	for _, l := range p.links {
		if l.pasted == "" {
			continue
		}
		if l.file == "" {
			p.User.Note("There is no home folder, so the link is not stored; --link-file names a place for it.")
			continue
		}
		switch err := link.WriteFile(l.file, l.pasted); {
		case err == nil:
			p.User.Tell(fmt.Sprintf("The link is stored in %s.", l.file))
		case p.Front == Rootless && len(p.LinkFiles) == 0: // as for nobody, whose home does not exist
			p.User.Note(fmt.Sprintf("The link is not stored (%v); --link-file names a place for it.", err))
		default:
			return fmt.Errorf("storing the link: %w; name another place with --link-file", err)
		}
	}
	return nil
}
