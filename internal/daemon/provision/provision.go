// Package provision sets a new relay up: it picks the listeners, and writes the
// config, the secret and the certificate.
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
	"github.com/wgmux/wgmux/transport"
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
}

// A Relay is one that has been set up.
type Relay struct {
	Options
	ports
	stem    string // Path without its extension
	webPath string
	pin     string
}

// Create writes a relay's files: all or none, and never over an existing one.
func Create(o Options) (r *Relay, err error) {
	if o.Path, err = filepath.Abs(o.Path); err != nil {
		return nil, err
	}
	if strings.ContainsAny(o.Path, "#$;,") || strings.ContainsFunc(o.Path, unicode.IsControl) {
		return nil, usage.Errorf("a config cannot name a path with a control character or one of # $ ; , in it; choose another --output")
	}
	// The path must be unguessable behind a reverse proxy, which shows it to be special.
	r = &Relay{Options: o, stem: strings.TrimSuffix(o.Path, ".conf"), webPath: "/" + strings.ToLower(rand.Text()[:16])}
	if r.ports, err = pickPorts(o, free); err != nil {
		return nil, err
	}
	cert, key, pin, err := newCertificate(o.Hosts)
	if err != nil {
		return nil, fmt.Errorf("making a certificate: %w", err)
	}
	r.pin = base64.RawURLEncoding.EncodeToString(pin[:])
	var secret transport.Key
	rand.Read(secret[:])
	return r, writeAll([]file{
		{o.Path, r.config()}, {r.secretFile(), secret.String() + "\n"}, {r.certFile(), cert}, {r.keyFile(), key},
	})
}

func (r *Relay) secretFile() string { return r.stem + ".secret" }
func (r *Relay) certFile() string   { return r.stem + ".crt" }
func (r *Relay) keyFile() string    { return r.stem + ".tls-key" } // NAME.key is often WireGuard's

// Remove deletes what Create wrote.
func (r *Relay) Remove() {
	for _, path := range []string{r.Path, r.secretFile(), r.certFile(), r.keyFile()} {
		os.Remove(path)
	}
}

type file struct{ path, text string }

func writeAll(files []file) error {
	if err := os.MkdirAll(filepath.Dir(files[0].path), 0o700); err != nil {
		return explain(err)
	}
	for i, f := range files {
		if err := f.create(); err != nil {
			for _, written := range files[:i] {
				os.Remove(written.path)
			}
			return explain(err)
		}
	}
	return nil
}

func (f file) create() error {
	out, err := os.OpenFile(f.path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = out.WriteString(f.text)
	if err = errors.Join(err, out.Sync(), out.Close()); err != nil {
		os.Remove(f.path)
	}
	return err
}

func explain(err error) error {
	if errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("%w; run as root, or choose another --output", err)
	}
	return err
}
