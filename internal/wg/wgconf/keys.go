package wgconf

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/wgmux/wgmux/internal/wg/ini"
	"github.com/wgmux/wgmux/transport"
)

// setInterface takes a key of wg, which drops every blank, or one of wg-quick.
func (p parser) setInterface(e ini.Entry) (err error) {
	switch squeezed := ini.Squeeze(e.Value); e.Key {
	case "PrivateKey":
		p.PublicKey, err = publicOf(squeezed)
	case "ListenPort":
		p.ListenPort, err = parsePort(squeezed)
	case "FwMark":
		p.FwMark, err = ParseMark(squeezed)
	case "MTU":
		p.MTU, err = parseMTU(e.Value)
	case "Table":
		p.Table = e.Value
	case "SaveConfig":
		p.SaveConfig = strings.EqualFold(e.Value, "true")
		if !p.SaveConfig && !strings.EqualFold(e.Value, "false") {
			return invalid(e.Value, "true or false")
		}
	case "Address":
		for _, item := range items(e.Value) {
			prefix, err := parsePrefix(item)
			if err != nil {
				return err
			}
			p.Addresses = append(p.Addresses, prefix)
		}
	case "DNS":
		return p.addDNS(e.Position, items(e.Value))
	default:
		if e.Value != "" {
			p.Hooks = append(p.Hooks, e.Key)
		}
	}
	return err
}

func items(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' || ini.IsBlank(r) })
}

func (p parser) addDNS(at ini.Position, list []string) error {
	for _, item := range list {
		switch {
		case strings.ContainsAny(item, `/;"'`):
			return invalid(item, "addresses or search domains between commas, with no /prefix or quotes")
		case strings.Contains(item, ":") || strings.Trim(item, "0123456789.") == "":
			if _, err := netip.ParseAddr(item); err != nil {
				p.notice("%v: DNS: wg-quick takes the value%s for a server, but it is no IP address", at, shown(item))
			}
			p.DNS = append(p.DNS, item)
		}
	}
	return nil
}

func (p parser) peer(s ini.Section) error {
	var peer Peer
	if err := p.entries(s, peerKeys, func(e ini.Entry) error { return p.setPeer(&peer, e) }); err != nil {
		return err
	}
	if peer.PublicKey == (transport.Key{}) {
		return s.Errorf("this [Peer] has no PublicKey; add the one that \"wg show\" prints on that peer")
	}
	i, repeated := p.peerIndex[peer.PublicKey]
	if !repeated {
		p.peerIndex[peer.PublicKey] = len(p.Peers)
		p.Peers = append(p.Peers, peer)
		return nil
	}
	p.notice("%v: an earlier [Peer] has the same PublicKey; this one overrides it", s.Position)
	earlier := p.Peers[i]
	peer.Endpoint = cmp.Or(peer.Endpoint, earlier.Endpoint)
	peer.Keepalive = cmp.Or(peer.Keepalive, earlier.Keepalive)
	p.Peers[i] = peer
	return nil
}

func (p parser) setPeer(peer *Peer, e ini.Entry) (err error) {
	switch value := ini.Squeeze(e.Value); e.Key {
	case "PublicKey":
		peer.PublicKey, err = parseKey(value)
	case "PresharedKey":
		_, err = parseKey(value)
	case "Endpoint":
		peer.Endpoint, err = parseEndpoint(value)
	case "PersistentKeepalive":
		low, high, isRange := strings.Cut(value, "-")
		if _, err := parseKeepalive(high); isRange && low != "" && err == nil {
			p.notice("%v: only AmneziaWG takes a range for PersistentKeepalive; using its start", e.Position)
			value = low
		}
		peer.Keepalive, err = parseKeepalive(value)
	case "AllowedIPs":
		if value != "" {
			peer.AllowedIPs, err = changeAllowed(peer.AllowedIPs, value)
		}
	}
	return err
}

// maxRemovable bounds the list that a "-" item searches, and so the time spent.
const maxRemovable = 4096

func changeAllowed(allowed []netip.Prefix, list string) ([]netip.Prefix, error) {
	for item := range strings.SplitSeq(list, ",") {
		if item == "" {
			return nil, errors.New("an item is empty; remove the extra comma")
		}
		text, remove := strings.CutPrefix(item, "-")
		prefix, err := parsePrefix(strings.TrimPrefix(text, "+"))
		switch {
		case err != nil:
			return nil, err
		case !remove:
			allowed = append(allowed, prefix.Masked())
		case len(allowed) > maxRemovable:
			return nil, fmt.Errorf("cannot remove from more than %d prefixes; leave this one out of the list instead", maxRemovable)
		default:
			allowed = slices.DeleteFunc(allowed, func(p netip.Prefix) bool { return p == prefix.Masked() })
		}
	}
	return allowed, nil
}
