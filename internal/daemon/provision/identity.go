package provision

import (
	"cmp"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/wgmux/wgmux/internal/carrier/tlsconf"
	"github.com/wgmux/wgmux/internal/config/usage"
)

// An identity is what a relay's TLS listeners present, and how clients check it.
type identity struct {
	// name is what clients ask for. It is an address only if the certificate is for one.
	name       string
	isInvented bool
	certFile   string
	keyFile    string
	pin        string // empty if clients go by their system's roots
	distrust   error  // why the operator's certificate is pinned
	files      []file // to be written
}

const indexFile = "index.html"

// setUpWeb settles the identity and the site, and returns the files that they need.
func (r *Relay) setUpWeb() (_ []file, err error) {
	if r.ACME != "" && r.wss != https {
		return nil, usage.Bad("acme", "the authority checks on TCP port 443, which is taken; free it, or give that web server's files as --cert and --key")
	}
	if r.id, err = r.newIdentity(); err != nil {
		return nil, err
	}
	if err := r.checkSiteKeepsSecrets(r.Path, r.id.keyFile, r.WireGuard); err != nil {
		return nil, err
	}
	if r.Site != "" || r.Cover != "" {
		return r.id.files, nil
	}
	r.Site = r.inventedSite()
	return append(r.id.files, file{filepath.Join(r.Site, indexFile), inventPage(newRandom(), r.id.name)}), nil
}

func (r *Relay) inventedSite() string { return r.stem + ".site" }

func (r *Relay) newIdentity() (id identity, err error) {
	if r.Cert != "" {
		return r.adoptCertificate()
	}
	id = identity{name: r.SNI, certFile: r.stem + ".crt", keyFile: r.stem + ".tls-key"} // NAME.key is often WireGuard's
	if cover, _, _ := net.SplitHostPort(r.Cover); !isAddress(cover) {
		id.name = cmp.Or(id.name, cover)
	}
	id.name = cmp.Or(id.name, firstName(r.Hosts))
	if r.ACME != "" {
		id.name = cmp.Or(id.name, r.Hosts[0])
		id.certFile = filepath.Join(r.stem+".acme", "cert.pem") // the one folder that the systemd unit may write
	}
	if id.name == "" {
		id.name = inventName(newRandom())
		id.isInvented = true
	}
	cert, key, pin, err := newCertificate(id.name)
	if err != nil {
		return id, fmt.Errorf("making a certificate: %w", err)
	}
	id.pin = pinText(pin)
	id.files = []file{{id.certFile, cert}, {id.keyFile, key}}
	return id, nil
}

func pinText(pin tlsconf.Pin) string { return base64.RawURLEncoding.EncodeToString(pin[:]) }

func firstName(hosts []string) string {
	if i := slices.IndexFunc(hosts, func(host string) bool { return !isAddress(host) }); i >= 0 {
		return hosts[i]
	}
	return ""
}

// adoptCertificate pins only one that this system does not trust. Whoever renews
// a trusted one usually changes its key, which would lock every client out.
func (r *Relay) adoptCertificate() (id identity, err error) {
	config, err := tlsconf.Server(r.Cert, r.Key, nil)
	if err != nil {
		return id, usage.Bad("cert", "%w", err)
	}
	pair, _ := config.GetCertificate(nil) // it has just been loaded
	id = identity{name: cmp.Or(r.SNI, certifiedName(pair.Leaf, r.Hosts)), certFile: r.Cert, keyFile: r.Key}
	if time.Now().After(pair.Leaf.NotAfter) {
		return id, usage.Bad("cert", "it expired on %s; renew it first", pair.Leaf.NotAfter.Format(time.DateOnly))
	}
	intermediates := x509.NewCertPool()
	for _, der := range pair.Certificate[1:] {
		if cert, err := x509.ParseCertificate(der); err == nil {
			intermediates.AddCert(cert)
		}
	}
	_, id.distrust = pair.Leaf.Verify(x509.VerifyOptions{DNSName: id.name, Intermediates: intermediates})
	if id.distrust != nil {
		id.pin = pinText(tlsconf.PinOf(pair.Leaf))
	}
	return id, nil
}

// certifiedName prefers a host's name, then any name, then a host's address.
func certifiedName(leaf *x509.Certificate, hosts []string) string {
	certified := slices.DeleteFunc(slices.Clone(hosts), func(host string) bool { return leaf.VerifyHostname(host) != nil })
	if name := firstName(certified); name != "" {
		return name
	}
	if len(leaf.DNSNames) > 0 {
		return strings.Replace(strings.ToLower(leaf.DNSNames[0]), "*", "www", 1)
	}
	return append(certified, hosts...)[0]
}

// nameAt returns the server name for one of the hosts. Unless something says
// otherwise, a host that is a name keeps it, since clients have just looked it up.
func (r *Relay) nameAt(host string) string {
	if isAddress(host) || r.SNI != "" || r.Cover != "" || r.id.pin == "" {
		return r.id.name
	}
	return host
}
