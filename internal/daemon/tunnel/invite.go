package tunnel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/wgmux/wgmux/internal/config/link"
	"github.com/wgmux/wgmux/internal/config/usage"
	"github.com/wgmux/wgmux/internal/wg/wgconf"
)

// findServers settles the links for a config, which is nil if there is none. It
// returns the config to run: that one, or an invite's.
func (p *plan) findServers(ctx context.Context, file *wgconf.File) (*wgconf.File, error) {
	if len(p.Via) > 0 {
		return file, nil
	}
	if file != nil && !p.hasLink() {
		if err := p.followAmnezia(); err != nil || len(p.links) > 0 {
			return file, err
		}
	}
	path, _ := wgconf.Find(p.WireGuard) // openConfig has checked the name
	if _, err := os.Lstat(p.LinkPaths()[0]); file == nil && path != "" && errors.Is(err, fs.ErrNotExist) {
		p.User.Note(fmt.Sprintf("There is no %s, so this takes an invite.", path))
	}
	if err := p.readOrAskLinks(ctx); err != nil {
		return nil, err
	}
	i := slices.IndexFunc(p.links, func(l storedLink) bool {
		return l.Invite != nil && (file == nil || l.Invite.PublicKey() != file.PublicKey)
	})
	switch {
	case i < 0 && path == "":
		return nil, usage.Errorf(`the link is no invite, so it needs WireGuard's config; name that too, or get an invite from "wgmux peer add"`)
	case i < 0 && file == nil:
		return nil, usage.Errorf(`there is no %s, and the link is no invite; save WireGuard's config there, or get an invite from "wgmux peer add"`, path)
	case i < 0:
		return file, nil
	case len(p.links) > 1:
		return nil, usage.Errorf("the invite in %s has a key of its own, so it needs a tunnel of its own", p.links[i].file)
	case file != nil && p.Front == Rootless:
		return nil, usage.Errorf("the invite in %s has another key than %s; leave the config out to use the invite", p.links[i].file, file.Path)
	case file != nil && !file.HasBareName():
		return nil, usage.Errorf("the invite in %s has another key than %s; give a NAME to use the invite, or rename the config to use that",
			p.links[i].file, file.Path)
	case file != nil:
		p.User.Note(fmt.Sprintf("Using the invite's config, and not %s, which has another key.", file.Path))
	}
	return p.useInvite(p.links[i])
}

// useInvite keeps the config in memory, so the invite stays the key's only copy.
func (p *plan) useInvite(l storedLink) (*wgconf.File, error) {
	invite := *l.Invite
	if p.Front == Quick {
		p.suitThisMachine(&invite)
	}
	file, err := wgconf.Parse(cmp.Or(p.Interface, "invite")+".conf", []byte(invite.Config(l.ServerKey, nil)))
	if err != nil {
		return nil, usage.Errorf("the invite's config: %w", err)
	}
	file.Path = l.file
	p.wg = file.Config
	p.tunnelDNS = file.Resolvers()
	p.invited = file
	return file, nil
}

// suitThisMachine leaves out what would make wg-quick fail, since nobody can edit an invite.
func (p *plan) suitThisMachine(invite *link.Invite) {
	if off, err := os.ReadFile("/proc/sys/net/ipv6/conf/default/disable_ipv6"); err != nil || strings.TrimSpace(string(off)) != "0" {
		isIPv6 := func(prefix netip.Prefix) bool { return prefix.Addr().Is6() }
		invite.Addresses = slices.DeleteFunc(slices.Clone(invite.Addresses), isIPv6)
		invite.AllowedIPs = slices.DeleteFunc(slices.Clone(invite.AllowedIPs), isIPv6)
		p.User.Note("IPv6 is off for new interfaces, so the tunnel has none. Any that this machine still has goes around it.")
	}
	if _, err := exec.LookPath("resolvconf"); err != nil && len(invite.DNS) > 0 {
		invite.DNS = nil
		p.User.Note("Warning: this machine has no resolvconf, so it keeps its DNS servers, and one on the local network sees every name.\n" +
			"Install openresolv to use the invite's.")
	}
}
