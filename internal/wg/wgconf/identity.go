package wgconf

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/wgmux/wgmux/internal/host/wgdevice"
	"github.com/wgmux/wgmux/internal/wg/ini"
	"github.com/wgmux/wgmux/transport"
)

// keyLife is how long WireGuard uses the keys of one handshake, at most.
const keyLife = 3 * time.Minute

// An Identity is what a handshake with one peer takes. Its secrets have a type
// that does not print.
type Identity struct {
	Public, Peer       transport.Key
	Private, Preshared transport.Secret
}

// Identity reads the secrets that a Config leaves out, from where it was loaded.
func (c *Config) Identity(peer transport.Key) (*Identity, error) {
	if c.Path == "" {
		return c.identity(peer, func(id *Identity) error { return id.readLive(c.Name) })
	}
	source, err := ini.ReadFile(c.Path)
	if err != nil {
		return nil, err
	}
	return (&File{c, source}).Identity(peer)
}

// Identity takes the secrets from the file as it was when it was opened.
func (f *File) Identity(peer transport.Key) (*Identity, error) {
	return f.identity(peer, func(id *Identity) error {
		id.readFile(f.source)
		return nil
	})
}

func (c *Config) identity(peer transport.Key, read func(*Identity) error) (*Identity, error) {
	if _, err := c.Peer(peer.String()); err != nil {
		return nil, fmt.Errorf("%s has no peer with the server's key, %v", c.Name, peer)
	}
	id := &Identity{Public: c.PublicKey, Peer: peer}
	if err := read(id); err != nil {
		return nil, err
	}
	if id.Private == (transport.Secret{}) {
		return nil, fmt.Errorf("%s has no PrivateKey", cmp.Or(c.Path, c.Name))
	}
	return id, nil
}

func (id *Identity) readLive(name string) error {
	device, err := wgdevice.Read(name)
	if err != nil {
		return err
	}
	id.Private = transport.Secret(device.PrivateKey)
	for _, p := range device.Peers {
		if transport.Key(p.PublicKey) == id.Peer {
			id.Preshared = transport.Secret(p.PresharedKey)
		}
	}
	return nil
}

func (id *Identity) readFile(file *ini.File) {
	for _, s := range file.Sections {
		if key, ok := keyIn(s, "PrivateKey"); ok && strings.EqualFold(s.Name, "Interface") {
			id.Private = transport.Secret(key)
		}
		peer, _ := keyIn(s, "PublicKey")
		if key, ok := keyIn(s, "PresharedKey"); ok && peer == id.Peer {
			id.Preshared = transport.Secret(key)
		}
	}
}

// keyIn returns the last value of a setting. Load has reported any bad one.
func keyIn(s ini.Section, name string) (key transport.Key, found bool) {
	for _, e := range s.Entries {
		if parsed, err := parseKey(ini.Squeeze(e.Value)); err == nil && strings.EqualFold(e.Key, name) {
			key = parsed
			found = true
		}
	}
	return key, found
}

// InSession reports whether a live interface is id's, and has usable keys for its peer.
func (id *Identity) InSession(name string) (bool, error) {
	device, err := wgdevice.Read(name)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, fmt.Errorf("read the interface %s (this needs root): %w", name, err)
	}
	for _, p := range device.Peers {
		if transport.Key(device.PublicKey) == id.Public && transport.Key(p.PublicKey) == id.Peer {
			return time.Since(p.LastHandshakeTime) < keyLife, nil
		}
	}
	return false, nil
}
