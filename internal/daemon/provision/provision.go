// Package provision sets a new relay up: it picks the listeners, and writes the
// config, the secret and the certificate, and for a new server WireGuard's config.
package provision

import (
	"crypto/rand"
	"encoding/base64"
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
}

// A Relay is one that has been set up.
type Relay struct {
	Options
	ports
	stem    string // Path without its extension
	webPath string
	pin     string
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
	cert, key, pin, err := newCertificate(o.Hosts)
	if err != nil {
		return nil, fmt.Errorf("making a certificate: %w", err)
	}
	r.pin = base64.RawURLEncoding.EncodeToString(pin[:])
	r.written = []file{{o.Path, r.config()}, {r.secretFile(), newSecret()}, {r.certFile(), cert}, {r.keyFile(), key}}
	r.written = append(r.written, file{r.addressKeyFile(), newSecret()})
	if o.New != nil {
		r.written = append(r.written, file{o.New.Path, o.New.config()})
	}
	return r, writeAll(r.written)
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
func (r *Relay) certFile() string   { return r.stem + ".crt" }
func (r *Relay) keyFile() string    { return r.stem + ".tls-key" } // NAME.key is often WireGuard's

// Remove deletes what Create wrote.
func (r *Relay) Remove() {
	for _, f := range r.written {
		os.Remove(f.path)
	}
}

type file struct{ path, text string }

func writeAll(all []file) error {
	for i, f := range all {
		if err := f.create(); err != nil {
			for _, written := range all[:i] {
				os.Remove(written.path)
			}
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
