package web

import (
	"net/http"
	"sync/atomic"

	"github.com/wgmux/wgmux/internal/carrier/secrets"
	"github.com/wgmux/wgmux/transport"
)

// A Gate decides by its bearer token whether a request may have a tunnel. It
// serves [transport.SecretUser] and [transport.RejectCounter].
type Gate struct {
	token    Token
	bySecret bool
	secrets  secrets.Set[Token]
	rejected atomic.Uint64
}

// NewGate returns a gate that requires token if that is set, or else the token
// of one of the secrets, or else nothing.
func NewGate(token string, secrets []transport.Secret) (_ *Gate, err error) {
	g := &Gate{bySecret: token == "" && len(secrets) > 0}
	g.SetSecrets(secrets)
	g.token, err = ParseToken(token)
	return g, err
}

// SetSecrets has no effect on a gate that does not go by secrets. One that
// does and is left with none admits nobody.
func (g *Gate) SetSecrets(all []transport.Secret) {
	g.secrets.Replace(all, func(s transport.Secret) Token { return Token(s.Token()) })
}

// Check returns r's pass, and whether it is valid.
func (g *Gate) Check(r *http.Request) (pass Pass, ok bool) {
	if !g.bySecret {
		return pass, g.token.admits(r)
	}
	for _, secret := range g.secrets.All() {
		if secret.Value.admits(r) {
			pass.secret = secret
		}
	}
	return pass, pass.secret != nil
}

// Find is Check for a request that proves a token without showing it. It
// returns the token that fits.
func (g *Gate) Find(fits func(Token) bool) (token Token, pass Pass, ok bool) {
	if !g.bySecret {
		return g.token, pass, fits(g.token)
	}
	for _, secret := range g.secrets.All() {
		if fits(secret.Value) {
			token = secret.Value
			pass.secret = secret
		}
	}
	return token, pass, pass.secret != nil
}

// Reject counts a request for a tunnel that got the site in its place.
func (g *Gate) Reject() { g.rejected.Add(1) }

// Rejected returns that count.
func (g *Gate) Rejected() uint64 { return g.rejected.Load() }

// A Pass is what a request was admitted by.
type Pass struct{ secret *secrets.Entry[Token] }

// OnRevoke calls hangUp once the pass is no longer valid, unless stop comes first.
func (p Pass) OnRevoke(hangUp func()) (stop func() bool) {
	if p.secret == nil {
		return func() bool { return true }
	}
	return p.secret.OnRevoke(hangUp)
}
