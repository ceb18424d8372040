package wgconf

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"golang.zx2c4.com/wireguard/wgctrl/wgtypes"

	"github.com/wgmux/wgmux/internal/host/files"
	"github.com/wgmux/wgmux/internal/host/wgdevice"
	"github.com/wgmux/wgmux/internal/wg/ini"
	"github.com/wgmux/wgmux/transport"
)

// wg-quick's rule for the name of an interface.
const maxName = 15

var systemDir = files.System("/etc/wireguard")

var (
	notInName = regexp.MustCompile(`[^a-zA-Z0-9_=+.-]+`)
	extension = regexp.MustCompile(`(?i)(\.conf)?(\.txt)?$`)
)

// Load reads the live interface of that name, or else the file. For a bare
// name that is neither, it reads /etc/wireguard/NAME.conf.
func Load(nameOrPath string) (*Config, error) { return load(nameOrPath, systemDir) }

func load(name, systemDir string) (*Config, error) {
	if err := checkName(name); err != nil {
		return nil, err
	}
	if !IsName(name) {
		return loadFile(name)
	}
	if c, err := loadLive(name); c != nil || err != nil {
		return c, err
	}
	if info, err := os.Stat(name); err == nil && !info.IsDir() {
		return loadFile(name)
	}
	path := filepath.Join(systemDir, name+".conf")
	c, err := loadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%q is neither a configured WireGuard interface nor a file: %w", name, err)
	}
	return c, err
}

// checkName keeps a secret that was given by mistake out of the system's errors.
func checkName(name string) error {
	_, err := transport.ParseKey(name)
	maybeSecret := err == nil || strings.Contains(name, "\n") || strings.Contains(name, "://")
	if name == "" || maybeSecret {
		return errors.New("want the name of a WireGuard interface or the path of its config file, not a key, a link or a file's contents")
	}
	return nil
}

// IsName reports whether this is a bare name, and not a path.
func IsName(name string) bool {
	return filepath.Base(name) == name && !strings.HasSuffix(name, ".conf")
}

func loadFile(path string) (*Config, error) {
	file, err := ini.ReadFile(path)
	if errors.Is(err, fs.ErrPermission) {
		return nil, fmt.Errorf("%w; run as root, or give the public keys instead", err)
	} else if err != nil {
		return nil, err
	}
	return parse(path, file)
}

// NameOf returns the interface's name for a config file, or for a bare name.
func NameOf(nameOrPath string) string {
	name, _ := nameFor(nameOrPath)
	return name
}

// nameFor makes an interface name of a file name, which on Windows may be longer.
func nameFor(path string) (name string, changed bool) {
	stem := extension.ReplaceAllString(filepath.Base(path), "")
	name = notInName.ReplaceAllString(stem, "-")
	name = name[:min(len(name), maxName)]
	if strings.Trim(name, "-.") == "" {
		name = "wg0"
	}
	return name, name != stem
}

// loadLive returns nil and no error if there is no such interface.
func loadLive(name string) (*Config, error) {
	link, _ := net.InterfaceByName(name)
	if link == nil {
		return nil, nil
	}
	device, err := wgdevice.Read(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case errors.Is(err, wgdevice.ErrSilent):
		return nil, fmt.Errorf("read the interface %s: %w", name, err)
	case err != nil:
		return nil, fmt.Errorf("read the interface %s (this needs root; or name its config file): %w", name, err)
	}
	// wg-quick runs PreUp when the link exists but has no settings yet.
	if device.PrivateKey == (wgtypes.Key{}) {
		return nil, nil
	}
	c := &Config{
		Name: name, PublicKey: transport.Key(device.PublicKey), MTU: link.MTU,
		ListenPort: uint16(device.ListenPort), FwMark: uint32(device.FirewallMark),
	}
	for _, p := range device.Peers {
		peer := Peer{PublicKey: transport.Key(p.PublicKey), Keepalive: uint16(p.PersistentKeepaliveInterval / time.Second)}
		if p.Endpoint != nil {
			peer.Endpoint = p.Endpoint.String()
		}
		for _, allowed := range p.AllowedIPs {
			if prefix, err := netip.ParsePrefix(allowed.String()); err == nil {
				peer.AllowedIPs = append(peer.AllowedIPs, prefix)
			}
		}
		c.Peers = append(c.Peers, peer)
	}
	return c, nil
}
