package wgconf

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"strings"

	"github.com/wgmux/wgmux/internal/wg/ini"
	"github.com/wgmux/wgmux/transport"
)

// A File is a config file, private keys and all, from which another is derived.
type File struct {
	*Config
	source *ini.File
}

// Find returns a config's path. As for wg-quick, a bare name is first a name in
// /etc/wireguard.
func Find(nameOrPath string) (string, error) {
	if err := checkName(nameOrPath); err != nil {
		return "", err
	}
	path := nameOrPath
	if IsName(path) {
		system := filepath.Join(systemDir, path+".conf")
		_, err := os.Stat(system)
		if local, _ := os.Stat(path); !errors.Is(err, fs.ErrNotExist) || local == nil || local.IsDir() {
			path = system
		}
	}
	return path, nil
}

// Open is [Load] for a file alone: a bare name is never a live interface.
func Open(nameOrPath string) (*File, error) {
	path, err := Find(nameOrPath)
	if err != nil {
		return nil, err
	}
	source, err := ini.ReadFile(path)
	if err != nil {
		return nil, err
	}
	c, err := parse(path, source)
	if err != nil {
		return nil, err
	}
	return &File{c, source}, nil
}

// Changes put a tunnel behind a sidecar.
type Changes struct {
	// Sidecars are the endpoints of the disguised peers, and Direct those of the
	// peers that are reached as they are. Any other peer gets none.
	Sidecars, Direct map[transport.Key]netip.AddrPort
	Keepalive        uint16 // for a disguised peer that has none
	ListenPort       uint16
	FwMark           uint32
	MTU              int
	Hooks            []Hook // in place of the file's
	NoRoutes         bool   // "Table = off"
	// ForApp leaves out FwMark, which the apps refuse, and lets the other peers keep their endpoints.
	ForApp bool
}

// Derive returns a config that wg-quick takes, whatever the file's encoding or
// dialect. It has no SaveConfig, and no Endpoint but those of c.
func (f *File) Derive(c Changes) string {
	var b strings.Builder
	fmt.Fprintf(&b, "[Interface]\nListenPort = %d\n", c.ListenPort)
	if !c.ForApp {
		fmt.Fprintf(&b, "FwMark = %d\n", c.FwMark)
	}
	fmt.Fprintf(&b, "MTU = %d\n", c.MTU)
	write := func(key, value string) {
		if value != "" {
			fmt.Fprintf(&b, "%s = %s\n", key, value)
		}
	}
	for _, e := range f.source.Entries("Interface") {
		switch key := spelling(e.Key, interfaceKeys); {
		case key == "PrivateKey", key == "Table" && !c.NoRoutes:
			write(key, ini.Squeeze(e.Value))
		case key == "Address" || key == "DNS":
			write(key, strings.Join(items(e.Value), ", "))
		}
	}
	if c.NoRoutes {
		write("Table", "off")
	}
	for _, hook := range c.Hooks {
		write(hook.Key, hook.Command)
	}
	preshared := f.presharedKeys()
	for _, p := range f.Peers {
		b.WriteString("\n[Peer]\n")
		write("PublicKey", p.PublicKey.String())
		write("PresharedKey", preshared[p.PublicKey])
		for _, prefix := range p.AllowedIPs {
			write("AllowedIPs", prefix.String())
		}
		if sidecar, ok := c.Sidecars[p.PublicKey]; ok {
			write("Endpoint", sidecar.String())
			p.Keepalive = cmp.Or(p.Keepalive, c.Keepalive)
		} else if direct, ok := c.Direct[p.PublicKey]; ok {
			write("Endpoint", direct.String())
		} else if c.ForApp {
			write("Endpoint", p.Endpoint)
		}
		if p.Keepalive != 0 {
			write("PersistentKeepalive", fmt.Sprint(p.Keepalive))
		}
	}
	return b.String()
}

func (f *File) presharedKeys() map[transport.Key]string {
	keys := map[transport.Key]string{}
	for _, s := range f.source.Sections {
		if !strings.EqualFold(s.Name, "Peer") {
			continue
		}
		var peer transport.Key
		var preshared string
		for _, e := range s.Entries {
			switch spelling(e.Key, peerKeys) {
			case "PublicKey":
				peer, _ = parseKey(ini.Squeeze(e.Value)) // checked by parse
			case "PresharedKey":
				preshared = ini.Squeeze(e.Value)
			}
		}
		keys[peer] = cmp.Or(preshared, keys[peer])
	}
	return keys
}
