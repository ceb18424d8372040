package wgconf

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/wgmux/wgmux/internal/wg/ini"
	"github.com/wgmux/wgmux/transport"
)

// The keys of each section, as the manuals spell them.
var (
	hookKeys      = []string{"PreUp", "PostUp", "PreDown", "PostDown"}
	interfaceKeys = append([]string{"PrivateKey", "ListenPort", "FwMark", "Address", "DNS", "MTU", "Table", "SaveConfig"}, hookKeys...)
	peerKeys      = []string{"PublicKey", "PresharedKey", "AllowedIPs", "Endpoint", "PersistentKeepalive"}
)

type parser struct {
	*Config
	peerIndex map[transport.Key]int
}

func parse(path string, file *ini.File) (*Config, error) {
	p := parser{&Config{Path: path}, map[transport.Key]int{}}
	if len(file.Quirks) > 0 {
		p.notice("%s has %s, which wg and wg-quick refuse; save it as plain UTF-8 for them", path, strings.Join(file.Quirks, " and "))
	}
	name, renamed := nameFor(path)
	p.Name = name
	if renamed {
		p.notice("the name of %s does not suit an interface; using %s", path, p.Name)
	}
	for _, s := range file.Sections {
		if err := p.section(s); err != nil {
			return nil, err
		}
	}
	if p.PublicKey == (transport.Key{}) {
		if len(p.Peers) == 0 && len(file.Sections) == 1 {
			return nil, fmt.Errorf("%s is empty; want an [Interface] and a [Peer] section", path)
		}
		p.notice("%s has no PrivateKey, so its public key is unknown until the interface is up", path)
	}
	return p.Config, nil
}

func (p parser) notice(format string, args ...any) {
	p.Notices = append(p.Notices, fmt.Sprintf(format, args...))
}

func (p parser) section(s ini.Section) error {
	switch name := spelling(s.Name, wireproxySections); {
	case s.Name == "" && len(s.Entries) > 0:
		return s.Entries[0].Errorf("a setting before any section; put [Interface] above it")
	case s.Name == "":
		return nil
	case strings.EqualFold(s.Name, "Interface"):
		return p.entries(s, interfaceKeys, p.setInterface)
	case strings.EqualFold(s.Name, "Peer"):
		return p.peer(s)
	case name != "":
		p.notice("%v: ignoring wireproxy's section [%s], which wg and wg-quick refuse", s.Position, name)
		return nil
	}
	return s.Errorf("unknown section%s; want [Interface] or [Peer]", shown(s.Name))
}

// entries passes set each entry that has one of the keys, spelt as they are.
func (p parser) entries(s ini.Section, keys []string, set func(ini.Entry) error) error {
	var ignored []string
	for _, e := range s.Entries {
		var err error
		if key := spelling(e.Key, keys); key != "" {
			e.Key = key
			if strings.Contains(e.Value, "$") && !slices.Contains(hookKeys, key) {
				err = errors.New("variables are not expanded; write the value itself")
			} else {
				err = set(e)
			}
		} else if key := spelling(e.Key, amneziaKeys); key != "" {
			e.Key = key
			p.amnezia = cmp.Or(p.amnezia, &ini.Section{Position: s.Position})
			p.amnezia.Entries = append(p.amnezia.Entries, e)
		} else if key := spelling(e.Key, foreignKeys); key != "" {
			if !slices.Contains(ignored, key) {
				ignored = append(ignored, key)
			}
		} else {
			return unknownKey(e, keys)
		}
		if err != nil {
			return e.Errorf("%s: %w", e.Key, err)
		}
	}
	if ignored != nil {
		p.Notices = append(p.Notices, ignoring(s.Position, ignored))
	}
	return nil
}

func unknownKey(e ini.Entry, keys []string) error {
	if key := spelling(e.Key, interfaceKeys); key != "" {
		return e.Errorf("%s belongs under [Interface]", key)
	}
	if key := spelling(e.Key, peerKeys); key != "" {
		return e.Errorf("%s belongs under [Peer]", key)
	}
	// The end of a wrapped key looks like a setting with no value.
	if e.Value == "" {
		return e.Errorf("unknown setting with no value; if this is part of the line above, join the two")
	}
	typed := strings.ToLower(e.Key[:min(len(e.Key), 64)])
	nearest := slices.MinFunc(keys, func(a, b string) int {
		return ini.Distance(typed, strings.ToLower(a)) - ini.Distance(typed, strings.ToLower(b))
	})
	return e.Errorf("unknown setting%s; the nearest is %s, and this section takes %s", shown(e.Key), nearest, strings.Join(keys, ", "))
}

// spelling returns the one of names that equals name but for case, or "".
func spelling(name string, names []string) string {
	for _, n := range names {
		if strings.EqualFold(name, n) {
			return n
		}
	}
	return ""
}
