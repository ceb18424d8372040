package wgconf

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/wgmux/wgmux/internal/wg/ini"
	"github.com/wgmux/wgmux/transport"
)

// A Draft is a config file to add a peer to, or take one from. Every other byte stays.
type Draft struct {
	*File
	Original []byte
	lines    []string // with their ends
}

// ParseDraft takes the contents of the file at path.
func ParseDraft(path string, data []byte) (*Draft, error) {
	f, err := Parse(path, data)
	if err != nil {
		return nil, err
	}
	text, _, _ := ini.Decode(data) // as Parse has
	return &Draft{f, data, slices.Collect(strings.Lines(text))}, nil
}

// A span is the lines from a [Peer] header to its last setting, as bounds of a slice.
type span struct {
	key        transport.Key
	start, end int
}

func (d *Draft) spans() (all []span) {
	for _, s := range d.source.Sections {
		if key, ok := keyIn(s, "PublicKey"); ok && strings.EqualFold(s.Name, "Peer") {
			all = append(all, span{key, s.Line - 1, s.Entries[len(s.Entries)-1].Line})
		}
	}
	return all
}

// WireGuard has no setting for a name, so it is a comment.
var nameComment = regexp.MustCompile(`(?i)^\s*#\s*name\s*=(.*)`)

// Names returns those of the peers that have one.
func (d *Draft) Names() map[transport.Key]string {
	names := map[transport.Key]string{}
	for _, s := range d.spans() {
		for _, line := range d.lines[s.start:s.end] {
			match := nameComment.FindStringSubmatch(line)
			if match == nil {
				continue
			}
			name := strings.TrimSpace(match[1])
			if unquoted, err := strconv.Unquote(name); err == nil {
				name = unquoted
			}
			names[s.key] = name
		}
	}
	return names
}

// A NewPeer is what [Draft.With] writes.
type NewPeer struct {
	Name         string // any text
	PublicKey    transport.Key
	PresharedKey transport.Secret
	AllowedIPs   []netip.Prefix
}

// With returns the file with one more peer at its end.
func (d *Draft) With(p NewPeer) ([]byte, error) {
	var allowed []string
	for _, prefix := range p.AllowedIPs {
		allowed = append(allowed, prefix.String())
	}
	end := d.lineEnd()
	section := end + strings.Join([]string{
		"[Peer]",
		"# Name = " + strconv.Quote(p.Name), // which keeps it on one line
		"PublicKey = " + p.PublicKey.String(),
		"PresharedKey = " + base64.StdEncoding.EncodeToString(p.PresharedKey[:]),
		"AllowedIPs = " + strings.Join(allowed, ", "),
	}, end)
	text := strings.Join(d.lines, "")
	if strings.HasSuffix(text, "\n") {
		return d.encode(text + section + end)
	}
	return d.encode(text + end + section)
}

// Without returns the file without a peer. It undoes [Draft.With] exactly.
func (d *Draft) Without(key transport.Key) ([]byte, error) {
	lines := slices.Clone(d.lines)
	for _, s := range slices.Backward(d.spans()) {
		if s.key != key {
			continue
		}
		if s.start > 0 && strings.TrimRight(lines[s.start-1], "\r\n") == "" {
			s.start--
		}
		lines = slices.Delete(lines, s.start, s.end)
	}
	text := strings.Join(lines, "")
	if !bytes.HasSuffix(d.Original, []byte("\n")) {
		text = strings.TrimSuffix(text, d.lineEnd())
	}
	return d.encode(text)
}

func (d *Draft) lineEnd() string {
	if strings.HasSuffix(d.lines[0], "\r\n") {
		return "\r\n"
	}
	return "\n"
}

// encode makes the bytes of a file from its text, and checks that they read back.
func (d *Draft) encode(text string) ([]byte, error) {
	mark, same := bytes.CutSuffix(d.Original, []byte(strings.Join(d.lines, ""))) // a byte order mark
	if !same || (len(mark) > 0 && string(mark) != "\ufeff") {
		return nil, fmt.Errorf("%s has %s; save it as plain UTF-8, as wg-quick needs it", d.Path, strings.Join(d.source.Quirks, " and "))
	}
	data := slices.Concat(mark, []byte(text))
	if _, err := Parse(d.Path, data); err != nil {
		return nil, fmt.Errorf("after the change, %w", err)
	}
	return data, nil
}
