// Package link reads and writes wgmux:// links, which give a client all that it
// needs to reach a relay. docs/protocols.md specifies them.
//
// A link holds a secret, and an invite also a private key, so no error quotes one.
package link

import (
	"cmp"
	"encoding/base32"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"regexp"
	"strings"

	"github.com/wgmux/wgmux/internal/config"
	"github.com/wgmux/wgmux/internal/wg/ini"
	"github.com/wgmux/wgmux/transport"
)

// A Link describes one relay.
type Link struct {
	Via       []string // candidates' URLs, in order of preference
	Secret    transport.Secret
	ServerKey transport.Key // zero if unknown
	Trust     []string      // minisign public keys
	Invite    *Invite       // nil in a link that all of a relay's clients can use
	// AddressKey verifies the URLs that the relay sends later. It may be zero.
	AddressKey transport.Key
}

const (
	prefix = "wgmux://v1/"
	// maxLength is below the 4095 characters that Linux's terminals take in a line.
	maxLength = 4000
)

// The kinds of field. A reader skips unknown ones from firstOptional up.
const (
	kindSecret = 1 + iota
	kindServerKey
	kindVia
	kindTrust

	// An invite's. A reader that would drop the private key must not take the link.
	kindPrivateKey
	kindPresharedKey
	kindAddress
	kindAllowedIP
	kindDNS
	kindMTU
	kindKeepalive

	firstOptional = 128
	// kindAmnezia is an awg:// URL, whose parameters would make release 1 refuse the link.
	kindAmnezia = firstOptional
	// kindHello is the hello= of the URL before it, likewise. Empty repeats the last.
	kindHello = firstOptional + 4
	// kindMoreVia is a URL that release 1 must not count, since it takes only maxOldVia.
	kindMoreVia    = firstOptional + 8
	kindAddressKey = firstOptional + 9
	// kindRange replaces the URL before it, which has only the first of its ports.
	kindRange = firstOptional + 10
)

// Letters and digits survive shells, chat programs' markup and a change of case.
var alphabet = base32.NewEncoding("abcdefghijklmnopqrstuvwxyz234567").WithPadding(base32.NoPadding)

// ErrConfig is the error for a WireGuard config in the place of a link.
var ErrConfig = errors.New("this is a WireGuard config, not a link; give its file as WGCONF")

// errDamaged is the error for a link that more text may yet complete.
var errDamaged = errors.New("the link is cut short or damaged; copy all of it again")

// Encode returns the link as text.
func (l Link) Encode() (string, error) {
	if err := l.Check(); err != nil {
		return "", err
	}
	var b []byte
	add := func(kind byte, value []byte) {
		b = append(binary.BigEndian.AppendUint16(append(b, kind), uint16(len(value))), value...)
	}
	if l.Secret != (transport.Secret{}) {
		add(kindSecret, l.Secret[:])
	}
	if l.ServerKey != (transport.Key{}) {
		add(kindServerKey, l.ServerKey[:])
	}
	if l.AddressKey != (transport.Key{}) {
		add(kindAddressKey, l.AddressKey[:])
	}
	old := 0
	var lastHello string
	for _, whole := range l.Via {
		url, profile := config.CutHello(whole)
		switch {
		case config.IsAmnezia(url):
			add(kindAmnezia, []byte(url))
		case old == maxOldVia || strings.HasPrefix(url, "http"):
			add(kindMoreVia, []byte(url))
		default:
			single, isRange := config.FirstPortOnly(url)
			add(kindVia, []byte(single))
			if isRange {
				add(kindRange, []byte(url))
			}
			old++
		}
		if profile != "" && profile == lastHello {
			add(kindHello, nil)
		} else if profile != "" {
			add(kindHello, []byte(profile))
			lastHello = profile
		}
	}
	for _, key := range l.Trust {
		add(kindTrust, []byte(key))
	}
	if l.Invite != nil {
		l.Invite.writeFields(add)
	}
	text := seal(b)
	if len(text) > maxLength {
		return "", fmt.Errorf("the link would have %d characters, and %d is the most; give fewer or shorter URLs", len(text), maxLength)
	}
	return text, nil
}

func seal(fields []byte) string {
	return prefix + alphabet.EncodeToString(binary.BigEndian.AppendUint32(fields, crc32.ChecksumIEEE(fields)))
}

var envelope = regexp.MustCompile(`^wgmux://v([0-9]{1,4})/`)

// Parse reads a link. It forgives what copying does to one: blanks and line
// breaks anywhere, quotes around it, a full stop after it, and a change of case.
func Parse(text string) (Link, error) {
	text = strings.ToLower(strings.Trim(ini.Squeeze(text), "\"'`<>“”‘’."))
	version := envelope.FindStringSubmatch(text)
	switch {
	case text == "":
		return Link{}, errors.New(`empty; want the link from "wgmux init"`)
	case strings.Contains(text, "[interface]"):
		return Link{}, ErrConfig
	case version == nil:
		return Link{}, errors.New(`not a link; want only the line from "wgmux init" that starts with ` + prefix)
	case version[0] != prefix:
		return Link{}, fmt.Errorf("the link is of version %s, and this wgmux reads version 1; update it", version[1])
	case strings.Count(text, "wgmux://") > 1:
		return Link{}, errors.New("there is more than one link; keep one")
	case len(text) > maxLength:
		return Link{}, fmt.Errorf("a link has at most %d characters; copy only the link", maxLength)
	}
	b, err := alphabet.DecodeString(text[len(prefix):])
	end := len(b) - crc32.Size
	if err != nil || end < 0 || seal(b[:end:end]) != text {
		return Link{}, errDamaged
	}
	var l Link
	if err := l.readFields(b[:end]); err != nil {
		return Link{}, err
	}
	if err := l.Check(); err != nil {
		return Link{}, err
	}
	return l, nil
}

var errMalformed = errors.New(`the link is malformed; print it again with "wgmux link"`)

func (l *Link) readFields(b []byte) error {
	const header = 3
	var lastHello string
	for len(b) > 0 {
		if len(b) < header {
			return errMalformed
		}
		kind := b[0]
		end := header + int(binary.BigEndian.Uint16(b[1:]))
		if len(b) < end {
			return errMalformed
		}
		value := b[header:end]
		b = b[end:]
		switch {
		case kind == kindSecret && len(value) == len(l.Secret) && l.Secret == transport.Secret{}:
			l.Secret = transport.Secret(value)
		case kind == kindServerKey && len(value) == len(l.ServerKey) && l.ServerKey == transport.Key{}:
			l.ServerKey = transport.Key(value)
		case kind == kindVia, kind == kindMoreVia, kind == kindAmnezia && config.IsAmnezia(string(value)):
			l.Via = append(l.Via, string(value))
		case kind == kindRange && len(l.Via) > 0:
			l.Via[len(l.Via)-1] = string(value)
		case kind == kindHello && len(l.Via) > 0:
			lastHello = cmp.Or(string(value), lastHello)
			last := &l.Via[len(l.Via)-1]
			*last = config.SuggestHello(*last, lastHello)
		case kind == kindTrust:
			l.Trust = append(l.Trust, string(value))
		case kind == kindAddressKey && len(value) == len(l.AddressKey) && l.AddressKey == transport.Key{}:
			l.AddressKey = transport.Key(value)
		case kind <= kindTrust, kind == kindAddressKey:
			return errMalformed
		case kind <= kindKeepalive:
			l.Invite = cmp.Or(l.Invite, new(Invite))
			if err := l.Invite.readField(kind, value); err != nil {
				return err
			}
		case kind < firstOptional:
			return fmt.Errorf("the link has a field of kind %d, which this wgmux does not know; update it", kind)
		}
	}
	return nil
}
