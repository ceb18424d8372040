// Package provision sets a new relay up: it picks the listeners, and writes the
// config, the secret and the certificate, and for a new server WireGuard's config.
package provision

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"unicode"

	"github.com/wgmux/wgmux/internal/config/usage"
	"github.com/wgmux/wgmux/internal/host/files"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/awg"
)

// Options describe the server.
type Options struct {
	// Path is the config to write. The other files go beside it.
	Path string
	// Hosts are the IP addresses or DNS names at which clients reach the server.
	Hosts         []string
	WireGuardPort uint16
	Forward       netip.AddrPort // where the relay reaches WireGuard
	FwMark        uint32         // WireGuard's; may be zero
	ServerKey     transport.Key  // may be zero
	Trust         []string       // minisign public keys
	NoQUIC        bool
	// Amnezia is the version of AmneziaWG to listen for, or empty for none.
	Amnezia string
	// WireGuard is the interface or file in which such a listener finds its clients' keys.
	WireGuard string
	// New, if set, is written along with the relay's files.
	New *WireGuard
	Web
}

// A Relay is one that has been set up.
type Relay struct {
	Options
	ports
	stem    string // Path without its extension
	webPath string
	id      identity
	amnezia awg.Options
	written []file

	fallbacks []fallback
	plainPath string
}

// Create writes a relay's files: all or none, and never over an existing one.
func Create(o Options) (r *Relay, err error) {
	if o.Path, err = filepath.Abs(o.Path); err != nil {
		return nil, err
	}
	if !isNameable(o.Path) {
		return nil, usage.Errorf("%s; choose another --output", unnameable)
	}
	if err := o.tidy(o.Hosts); err != nil {
		return nil, err
	}
	// The path must be unguessable behind a reverse proxy, which shows it to be special.
	r = &Relay{Options: o, stem: strings.TrimSuffix(o.Path, ".conf"), webPath: randomPath(), plainPath: randomPath()}
	r.fallbacks = pickFallbacks(o, canBind)
	if o.Amnezia != "" {
		r.amnezia = drawAmnezia(o.Amnezia, newRandom())
	}
	if r.amnezia.NeedsClientKey() && !isNameable(o.WireGuard) {
		return nil, usage.Errorf("%s; move WireGuard's config, or name its interface", unnameable)
	}
	if o.New != nil && o.New.Path == o.Path {
		return nil, usage.Errorf("--output names WireGuard's own config; choose another")
	}
	if r.ports, err = pickPorts(o, free); err != nil {
		return nil, err
	}
	webFiles, err := r.setUpWeb()
	if err != nil {
		return nil, err
	}
	r.written = []file{{o.Path, r.config()}, {r.secretFile(), newSecret()}, {r.addressKeyFile(), newSecret()}}
	r.written = append(r.written, webFiles...)
	if o.New != nil {
		r.written = append(r.written, file{o.New.Path, o.New.config()})
	}
	return r, r.writeAll()
}

const unnameable = "a config cannot name a path with a control character or one of # $ ; , in it"

func isNameable(path string) bool {
	return !strings.ContainsAny(path, "#$;,") && !strings.ContainsFunc(path, unicode.IsControl)
}

func randomPath() string { return "/" + strings.ToLower(rand.Text()[:16]) }

func newSecret() string {
	var secret transport.Key
	rand.Read(secret[:])
	return secret.String() + "\n"
}

func (r *Relay) addressKeyFile() string { return r.stem + ".address-key" }

func (r *Relay) secretFile() string { return r.stem + ".secret" }

// Remove deletes what Create wrote.
func (r *Relay) Remove() { r.remove(r.written) }

func (r *Relay) remove(written []file) {
	for _, f := range written {
		os.Remove(f.path)
		if folder := filepath.Dir(f.path); strings.HasPrefix(folder, r.stem+".") {
			os.Remove(folder) // unless it holds more
		}
	}
}

type file struct{ path, text string }

func (r *Relay) writeAll() error {
	for i, f := range r.written {
		if err := f.create(); err != nil {
			r.remove(r.written[:i])
			return explain(err)
		}
	}
	return nil
}

func (f file) create() error {
	if err := os.MkdirAll(filepath.Dir(f.path), 0o700); err != nil {
		return err
	}
	return files.Create(f.path, []byte(f.text))
}

func explain(err error) error {
	if errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("%w; run as root, or choose another --output", err)
	}
	return err
}
