package people

import (
	"cmp"
	"slices"

	"github.com/wgmux/wgmux/internal/config"
	"github.com/wgmux/wgmux/internal/config/link"
	"github.com/wgmux/wgmux/internal/config/usage"
	"github.com/wgmux/wgmux/transport"
)

// phoneMTU fits any network that a phone may move to, and is the least for IPv6.
const phoneMTU = 1280

// render returns what a person gets, as a text with its last line break. The
// server's key may be zero if the relay's config has it.
func (r Relay) render(server transport.Key, invite *link.Invite, amnezia bool) (string, error) {
	l := r.Link
	l.Invite = invite
	l.ServerKey = cmp.Or(l.ServerKey, server)
	switch {
	case l.ServerKey == transport.Key{}:
		return "", usage.Errorf("the server's public key is unknown; bring its interface up, or add ServerKey to %s", r.Path)
	case server != transport.Key{} && server != l.ServerKey:
		return "", usage.Errorf("%s is for the server %v, not for %v; name the right relay with --relay", r.Path, l.ServerKey, server)
	}
	if err := invite.Check(); err != nil {
		return "", usage.Errorf("%w", err)
	}
	if amnezia {
		return r.appConfig(l.ServerKey, *invite)
	}
	text, err := l.Encode()
	if err != nil {
		return "", usage.Errorf("%w", err)
	}
	return text + "\n", nil
}

func (r Relay) appConfig(server transport.Key, invite link.Invite) (string, error) {
	i := slices.IndexFunc(r.Link.Via, config.IsAmnezia)
	if i < 0 {
		return "", usage.Bad("amnezia", `%s has no awg:// under [Link]; run "wgmux init --amnezia" with another --output, `+
			"and copy the awg:// and WireGuard lines from there", r.Path)
	}
	amnezia, err := config.ParseAmnezia(r.Link.Via[i])
	if err != nil {
		return "", usage.Errorf("%s: %w", r.Path, err)
	}
	if amnezia.NeedsClientKey() && !r.SeesPeers {
		return "", usage.Bad("amnezia", "the relay could not answer an app without its key; add a line like WireGuard = wg0 under [Relay] in %s, and reload", r.Path)
	}
	// One app wants Jc, Jmin and Jmax, and others refuse a 0. The relay ignores junk.
	if amnezia.Jc == 0 || amnezia.Jmax == 0 {
		amnezia.Jc = 4
		amnezia.Jmin = 40
		amnezia.Jmax = 90
	}
	amnezia.Jmin = max(amnezia.Jmin, 1)
	// No app takes the prefix off its MTU by itself.
	most := max(transport.Candidate{Address: amnezia.Address, Overhead: amnezia.S[3]}.MTU(0), phoneMTU)
	invite.MTU = min(cmp.Or(invite.MTU, phoneMTU), uint16(most))
	return invite.Config(server, &amnezia), nil
}
