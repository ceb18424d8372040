//go:build !small

package renew

import (
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"slices"

	"golang.org/x/crypto/acme"

	"github.com/wgmux/wgmux/internal/carrier/tlsconf"
	"github.com/wgmux/wgmux/internal/host/files"
)

const (
	// addressProfile is the only one in which Let's Encrypt certifies an address.
	addressProfile = "shortlived"
	accountSuffix  = ".account"
	maxKeyFile     = 16 << 10
)

// order replaces the certificate file with a new certificate like present.
func (r *Renewer) order(ctx context.Context, present *tls.Certificate) (*x509.Certificate, error) {
	key, err := accountKey(r.certFile + accountSuffix)
	if err != nil {
		return nil, fmt.Errorf("the account's key: %w", err)
	}
	connections := new(http.Transport)
	defer connections.CloseIdleConnections()
	client := &acme.Client{Key: key, DirectoryURL: r.directory, HTTPClient: &http.Client{Transport: connections}}
	if _, err := client.Register(ctx, new(acme.Account), acme.AcceptTOS); err != nil && !errors.Is(err, acme.ErrAccountAlreadyExists) {
		return nil, fmt.Errorf("registering: %w", err)
	}
	order, err := r.authorize(ctx, client, present.Leaf)
	if err != nil {
		return nil, err
	}
	wanted := &x509.CertificateRequest{DNSNames: present.Leaf.DNSNames, IPAddresses: present.Leaf.IPAddresses}
	request, err := x509.CreateCertificateRequest(rand.Reader, wanted, present.PrivateKey)
	if err != nil {
		return nil, err
	}
	chain, _, err := client.CreateCertFromOrder(ctx, order, request, true)
	if err != nil {
		return nil, fmt.Errorf("finishing the order: %w", err)
	}
	return r.store(chain, present.Leaf)
}

// authorize returns an order for leaf's names and addresses that is ready to be finished.
func (r *Renewer) authorize(ctx context.Context, client *acme.Client, leaf *x509.Certificate) (*acme.Order, error) {
	directory, err := client.Discover(ctx)
	if err != nil {
		return nil, err
	}
	ids := acme.DomainIDs(leaf.DNSNames...)
	for _, ip := range leaf.IPAddresses {
		ids = append(ids, acme.IPIDs(ip.String())...)
	}
	var options []acme.OrderOption
	if _, offered := directory.Profiles[addressProfile]; offered && len(leaf.IPAddresses) > 0 {
		options = append(options, acme.WithOrderIssuanceProfile(addressProfile))
	}
	order, err := client.AuthorizeOrder(ctx, ids, options...)
	if err != nil {
		return nil, fmt.Errorf("ordering: %w", err)
	}
	for _, url := range order.AuthzURLs {
		if err := r.prove(ctx, client, url); err != nil {
			return nil, fmt.Errorf("%w (does the name lead here, and is TCP port 443 open?)", err)
		}
	}
	_, err = client.WaitOrder(ctx, order.URI)
	return order, err
}

func (r *Renewer) prove(ctx context.Context, client *acme.Client, url string) error {
	authorization, err := client.GetAuthorization(ctx, url)
	if err != nil || authorization.Status == acme.StatusValid {
		return err
	}
	i := slices.IndexFunc(authorization.Challenges, func(c *acme.Challenge) bool { return c.Type == "tls-alpn-01" })
	if i < 0 {
		return errors.New("the authority offers no tls-alpn-01 challenge")
	}
	answer, err := client.TLSALPN01ChallengeCert(authorization.Challenges[i].Token, authorization.Identifier.Value)
	if err != nil {
		return err
	}
	r.challenge.Store(&answer)
	defer r.challenge.Store(nil)
	if _, err := client.Accept(ctx, authorization.Challenges[i]); err != nil {
		return err
	}
	_, err = client.WaitAuthorization(ctx, url)
	return err
}

func (r *Renewer) store(chain [][]byte, old *x509.Certificate) (*x509.Certificate, error) {
	if len(chain) == 0 {
		return nil, errors.New("the authority sent no certificate")
	}
	leaf, err := x509.ParseCertificate(chain[0])
	if err != nil {
		return nil, err
	}
	if tlsconf.PinOf(leaf) != tlsconf.PinOf(old) {
		return nil, errors.New("the authority certified another key")
	}
	var text []byte
	for _, der := range chain {
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})...)
	}
	return leaf, files.Write(r.certFile, text)
}

// accountKey writes its file even if that is there. So a folder that cannot
// take the certificate shows before an order counts against the authority's limits.
func accountKey(path string) (crypto.Signer, error) {
	text, err := files.Read(path, maxKeyFile)
	if errors.Is(err, fs.ErrNotExist) {
		text, err = newKey()
	}
	if err != nil {
		return nil, err
	}
	block, _ := pem.Decode(text)
	if block == nil {
		return nil, fmt.Errorf("%s holds no key; remove it for a new account", path)
	}
	key, err := x509.ParseECPrivateKey(block.Bytes)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return key, files.Write(path, text)
}

func newKey() ([]byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	der, err := x509.MarshalECPrivateKey(key)
	return pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der}), err
}
