package provision

import (
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/wgmux/wgmux/internal/carrier/renew"
	"github.com/wgmux/wgmux/internal/carrier/web"
	"github.com/wgmux/wgmux/internal/config"
	"github.com/wgmux/wgmux/internal/config/usage"
)

// LetsEncrypt is the directory of the default authority.
const LetsEncrypt = "https://acme-v02.api.letsencrypt.org/directory"

// Web says how a relay looks to the web. Each field may be empty, and is named as its flag.
type Web struct {
	SNI       string // the name in clients' hellos
	Cert, Key string // PEM files, which stay where they are
	Site      string // a folder or a URL
	Front     string // "host" or "host:port" of a CDN or reverse proxy
	ACME      string // an authority's directory
	Cover     string // "host" or "host:port" of a real site
}

// tidy checks w, and gives each field the form that a config has.
func (w *Web) tidy(hosts []string) (err error) {
	if err := w.checkConflicts(); err != nil {
		return err
	}
	if w.SNI != "" {
		w.SNI = strings.TrimSuffix(strings.ToLower(strings.TrimSpace(w.SNI)), ".")
		if host, _, err := config.SplitAddress(w.SNI+":1", ""); err != nil || host == "" || isAddress(host) {
			return usage.Bad("sni", "give one DNS name, with no scheme or port; a hello cannot carry an address")
		}
	}
	if w.Front, err = otherSite("front", w.Front, nil); err != nil {
		return err
	}
	if w.Cover, err = otherSite("cover", w.Cover, hosts); err != nil {
		return err
	}
	if err := renew.CheckDirectory(w.ACME); err != nil && w.ACME != "" {
		return usage.Bad("acme", "%w", err)
	}
	if _, err := web.Site(w.Site, nil); err != nil {
		return usage.Bad("site", "%w", err)
	}
	paths := []*string{&w.Cert, &w.Key}
	if w.hasFolder() {
		paths = append(paths, &w.Site)
	}
	for _, path := range paths {
		if *path == "" {
			continue
		}
		if *path, err = filepath.Abs(*path); err != nil {
			return err
		}
	}
	return nil
}

func (w *Web) checkConflicts() error {
	switch {
	case (w.Cert == "") != (w.Key == ""):
		return usage.Errorf("--cert and --key go together; give both")
	case w.Cert != "" && w.ACME != "":
		return usage.Errorf("--cert and --acme both give the certificate; keep one")
	case w.Cover != "" && w.Cert+w.ACME+w.Site != "":
		return usage.Bad("cover", "strangers see only the cover, so leave out --cert, --acme and --site")
	case w.Cover != "" && w.Front != "":
		return usage.Bad("cover", "a front is a stranger too, and would reach only the cover; leave out --front")
	}
	return nil
}

func (w *Web) hasFolder() bool { return w.Site != "" && !strings.Contains(w.Site, "://") }

// otherSite returns "host:port", where the host is none of own.
func otherSite(flag, address string, own []string) (string, error) {
	if address == "" {
		return "", nil
	}
	host, port, err := config.SplitAddress(strings.ToLower(strings.TrimSpace(address)), "443")
	host = strings.TrimSuffix(host, ".")
	if err != nil || host == "" || strings.Contains(host, "%") {
		return "", usage.Bad(flag, "give HOST or HOST:PORT, with no scheme or path, and an IPv6 address in brackets")
	}
	if slices.Contains(own, host) && port == "443" {
		return "", usage.Bad(flag, "that is the relay itself; name another site")
	}
	return net.JoinHostPort(host, port), nil
}

func isAddress(host string) bool { return net.ParseIP(host) != nil }

// checkSiteKeepsSecrets refuses a folder that would publish one of the files.
func (w *Web) checkSiteKeepsSecrets(secrets ...string) error {
	if !w.hasFolder() {
		return nil
	}
	site, err := os.Stat(w.Site)
	if err != nil {
		return usage.Bad("site", "%w", err)
	}
	for _, secret := range secrets {
		if filepath.IsAbs(secret) && isWithin(secret, site) {
			return usage.Bad("site", "anyone could fetch %s from that folder; keep the site in one of its own", secret)
		}
	}
	return nil
}

// isWithin also follows links. The path need not exist yet.
func isWithin(path string, folder os.FileInfo) bool {
	if info, err := os.Stat(path); err == nil && os.SameFile(info, folder) {
		return true
	}
	if target, err := filepath.EvalSymlinks(path); err == nil && target != path && isWithin(target, folder) {
		return true
	}
	parent := filepath.Dir(path)
	return parent != path && isWithin(parent, folder)
}
