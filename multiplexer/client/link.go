package client

import (
	"github.com/wgmux/wgmux/internal/config/link"
	"github.com/wgmux/wgmux/transport"
)

// A Link describes one relay. Keep it out of logs: besides the secret, a URL
// may hold a password.
type Link struct {
	// Via has a URL for each disguise, in order of preference.
	Via []string
	// Trust has the minisign public keys that may sign an offered module.
	Trust []string
	// Secret is the relay's, or zero if it has none.
	Secret transport.Secret
	// ServerKey is the public key of WireGuard's peer, or zero if the link does
	// not say. A link from "wgmux init" does.
	ServerKey transport.Key
	// AddressKey, if set, lets the relay add to Via later, with URLs that this
	// public key verifies. None may be plain, or lead to a private network.
	AddressKey transport.Key
	// WireGuard is empty unless the link is an invite. Then it is the invited
	// person's config for wg-quick, private key included, without an Endpoint.
	// It has no hook, and [New] does not read it.
	WireGuard string
}

// ParseLink reads a link as a user has pasted it: blanks, line breaks, quotes
// and a change of case do no harm. An error is fit to show to that user, and
// never quotes the text.
//
// The result names no file and no interface of this machine, whoever wrote the
// text. A Link that you fill in yourself may.
func ParseLink(text string) (Link, error) {
	l, err := link.Parse(text)
	if err != nil {
		return Link{}, err
	}
	parsed := Link{Via: l.Via, Trust: l.Trust, Secret: l.Secret, ServerKey: l.ServerKey, AddressKey: l.AddressKey}
	if l.Invite != nil {
		parsed.WireGuard = l.Invite.Config(l.ServerKey, nil)
	}
	return parsed, nil
}
