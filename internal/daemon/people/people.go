// Package people runs "wgmux peer" and "wgmux export". It keeps who may use a
// server in WireGuard's own config, and makes what they need to connect.
package people

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"time"

	"golang.zx2c4.com/wireguard/wgctrl/wgtypes"

	"github.com/wgmux/wgmux/internal/config/link"
	"github.com/wgmux/wgmux/internal/config/usage"
	"github.com/wgmux/wgmux/internal/host/files"
	"github.com/wgmux/wgmux/internal/host/route"
	"github.com/wgmux/wgmux/internal/host/wgdevice"
	"github.com/wgmux/wgmux/internal/wg/ini"
	"github.com/wgmux/wgmux/internal/wg/wgconf"
	"github.com/wgmux/wgmux/transport"
)

// lockPatience is far above what a queue of other commands takes.
const lockPatience = 2 * time.Minute

// Settings name a server.
type Settings struct {
	WireGuard string // a name in /etc/wireguard, or a file
	Relay     Relay
	// Note shows a remark that is no result.
	Note func(remark string)
}

// A Relay is what a relay's config says. It is zero if there is none.
type Relay struct {
	Path       string
	Link       link.Link
	SecretFile string
	Control    string
	// SeesPeers is whether it reads WireGuard's peers.
	SeesPeers bool
}

func (s Settings) notef(format string, args ...any) { s.Note(fmt.Sprintf(format, args...)) }

// A server is WireGuard's file and interface, as they were at one time.
type server struct {
	Settings
	file *wgconf.Draft
	live *wgtypes.Device // nil while it is down
}

// change calls edit while no other command can change the server.
func (s Settings) change(ctx context.Context, edit func(*server) error) error {
	path, err := wgconf.Find(s.WireGuard)
	if err != nil {
		return unreadable(err)
	}
	ctx, cancel := context.WithTimeout(ctx, lockPatience)
	defer cancel()
	lock, err := files.Lock(ctx, path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return unreadable(&fs.PathError{Op: "open", Path: path, Err: errors.Unwrap(err)})
	}
	if err != nil {
		return err
	}
	defer lock.Close()
	found, err := s.read()
	if err != nil {
		return err
	}
	return edit(found)
}

func (s Settings) read() (*server, error) {
	path, err := wgconf.Find(s.WireGuard)
	if err != nil {
		return nil, unreadable(err)
	}
	data, err := files.Read(path, ini.MaxSize)
	if err != nil {
		return nil, unreadable(err)
	}
	file, err := wgconf.ParseDraft(path, data)
	if err == nil {
		err = file.AsPlain()
	}
	if err != nil {
		return nil, unreadable(err)
	}
	live, err := findInterface(file.Config)
	return &server{s, file, live}, err
}

func unreadable(err error) error {
	switch {
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("%w; run this with sudo", err)
	case errors.Is(err, fs.ErrNotExist):
		return usage.Errorf(`%w; name the server's WireGuard config, or make one with "wgmux init --create"`, err)
	}
	return usage.Errorf("%w", err)
}

// findInterface goes by the key too, since a file's name need not be its interface's.
func findInterface(c *wgconf.Config) (*wgtypes.Device, error) {
	links, err := net.Interfaces()
	if err != nil {
		return nil, err
	}
	for _, l := range links {
		named := l.Name == c.Name
		if !named && !route.IsWireGuard(l.Name) {
			continue
		}
		device, err := wgdevice.Read(l.Name)
		if err != nil && named && !errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("read the interface %s (this needs root): %w", l.Name, err)
		}
		if err != nil {
			continue
		}
		keyed := c.PublicKey != transport.Key{} // else a hook sets the key
		sameKey := transport.Key(device.PublicKey) == c.PublicKey
		if (named && !keyed) || (keyed && sameKey && (named || device.ListenPort == int(c.ListenPort))) {
			return device, nil
		}
	}
	return nil, nil
}

func (s *server) write(data []byte) error {
	if err := files.Replace(s.file.Path, data); err != nil {
		return fmt.Errorf("%s stays as it was: %w", s.file.Path, err)
	}
	return nil
}

func (s *server) configure(peer wgtypes.PeerConfig) error {
	if s.live == nil {
		return nil
	}
	if err := wgdevice.Configure(s.live.Name, wgtypes.Config{Peers: []wgtypes.PeerConfig{peer}}); err != nil {
		return fmt.Errorf("changing the interface %s: %w", s.live.Name, err)
	}
	return nil
}

// warnOfSaveConfig is for after a change.
func (s *server) warnOfSaveConfig() {
	if s.file.SaveConfig {
		s.notef("Warning: %s has SaveConfig = true, so wg-quick overwrites it when the interface goes down.\n"+
			"That drops everyone's name, and whatever the running interface lacks. Remove that line.", s.file.Path)
	}
}
