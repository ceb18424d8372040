package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/wgmux/wgmux/lwo"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/tcp"
	"github.com/wgmux/wgmux/transport/veil"
	"github.com/wgmux/wgmux/transport/ws"
)

// A scheme is the URLs of one transport. It is zero if this build lacks that.
type scheme struct {
	port           string   // the default, if there is one
	user, path     bool     // whether the URL has these parts
	template       bool     // the path is a URI template, which may reach into the query
	client, server []string // parameters
	open           bool     // any parameter is allowed

	candidate func(*Env, *location) (transport.Candidate, error)
	listen    func(*Env, *location) (transport.Listener, error)

	// A scheme with modules also has these, for offers. Embed makes a URL
	// stand without the relay's files.
	offered func(e *Env, l *location, code, signature []byte) (transport.Candidate, error)
	embed   func(*location) error
}

var schemes = map[string]scheme{
	"udp": {
		candidate: func(_ *Env, l *location) (transport.Candidate, error) { return transport.UDP(l.address()), nil },
		listen: func(_ *Env, l *location) (transport.Listener, error) {
			return transport.ListenUDP(l.address())
		},
	},
	"lwo1": {
		candidate: func(e *Env, l *location) (transport.Candidate, error) {
			return lwo.V1(l.address(), e.ServerKey, e.ClientKeys[0]), e.needServerKey()
		},
		listen: func(e *Env, l *location) (transport.Listener, error) {
			if err := e.needServerKey(); err != nil {
				return nil, err
			}
			if err := e.needClientKeys(); err != nil {
				return nil, err
			}
			return lwo.ListenV1(l.address(), e.ServerKey)
		},
	},
	"lwo2": {
		candidate: func(e *Env, l *location) (transport.Candidate, error) {
			return lwo.V2(l.address(), e.ServerKey), e.needServerKey()
		},
		listen: func(e *Env, l *location) (transport.Listener, error) {
			if err := e.needServerKey(); err != nil {
				return nil, err
			}
			return lwo.ListenV2(l.address(), e.ServerKey)
		},
	},
	"veil": {
		candidate: func(e *Env, l *location) (transport.Candidate, error) {
			return veil.Candidate(l.address(), e.Secret), e.needSecret()
		},
		listen: func(e *Env, l *location) (transport.Listener, error) {
			if err := e.needSecret(); err != nil {
				return nil, err
			}
			return veil.Listen(l.address(), e.Secrets()...)
		},
	},
	"tcp": {
		candidate: func(_ *Env, l *location) (transport.Candidate, error) { return tcp.Candidate(l.address()), nil },
		listen: func(e *Env, l *location) (transport.Listener, error) {
			return tcp.Listen(l.address(), tcp.ListenOptions{Logger: e.Logger})
		},
	},
	"ws": plainWeb(webSocketCandidate), "wss": secureWeb(webSocketCandidate),
	"http": plainWeb(requestsCandidate), "https": secureWeb(requestsCandidate),
	"awg": amneziaScheme, "ss": shadowsocksScheme, "quic": quicScheme, "wasm": wasmScheme, "water": waterScheme,
}

// HasScheme reports whether this build has the transport of a scheme, such as "quic".
func HasScheme(name string) bool { return schemes[name].candidate != nil }

// Schemes returns those that this build has, in order.
func Schemes() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(schemes)), func(name string) bool { return !HasScheme(name) })
}

// Usable leaves out the URLs of a link that need another build or a later
// version, and lists their schemes for a message. It fails if none is left.
func Usable(urls []string) (kept []string, lacking string, err error) {
	if len(urls) == 0 {
		return nil, "", errors.New("the link has no URL")
	}
	var missing []string
	for _, url := range urls {
		// What has no plain scheme may be a secret, so it is left for parseURL to refuse.
		scheme, _, found := strings.Cut(url, "://")
		if !found || quoted(scheme) == "" || HasScheme(scheme) {
			kept = append(kept, url)
		} else {
			missing = append(missing, scheme+"://")
		}
	}
	lacking = strings.Join(missing, ", ")
	if len(kept) == 0 {
		return nil, "", fmt.Errorf("this wgmux has none of the link's transports (%s); update it, or use the full build", lacking)
	}
	return kept, lacking, nil
}

func (e *Env) needServerKey() error {
	if e.ServerKey == (transport.Key{}) {
		return errors.New("needs the server's public key; give --server-key or --wireguard")
	}
	return nil
}

// needClientKeys lets a secret do, since a client that has it states its key.
func (e *Env) needClientKeys() error {
	if len(e.ClientKeys) == 0 && e.Secret == (transport.Secret{}) {
		return errors.New("needs the clients' public keys; give --client-key for each, or --wireguard")
	}
	return nil
}

func (e *Env) needSecret() error {
	if e.Secret == (transport.Secret{}) {
		return errors.New(`needs a secret; make one with "wg genpsk", and give its file to both ends with --secret-file`)
	}
	return nil
}

func needCertificate(l *location) error {
	if l.params.Get("cert") == "" || l.params.Get("key") == "" {
		return errors.New("needs a certificate; add ?cert=FILE&key=FILE")
	}
	return nil
}

// defaultToken gives a candidate the secret's bearer token.
func (e *Env) defaultToken(s scheme, l *location) {
	if e.Secret != (transport.Secret{}) && slices.Contains(s.client, "token") && !l.params.Has("token") {
		l.params.Set("token", e.Secret.Token())
	}
}

// takeToken returns what admits a client to a listener. An empty token= admits all.
func (e *Env) takeToken(l *location) (string, []transport.Secret) {
	if l.params.Has("token") {
		return l.take("token"), nil
	}
	return "", e.Secrets()
}

func webSocketCandidate(_ *Env, l *location) (transport.Candidate, error) {
	return ws.Candidate(l.address(), ws.Options{
		Path: l.path, Host: l.take("host"), ServerName: l.take("sni"),
		CAFile: l.take("ca"), Pin: l.take("pin"), Token: l.take("token"), Hello: l.take("hello"), NoTLS: l.scheme == "ws",
	})
}

func webSocketListener(e *Env, l *location) (transport.Listener, error) {
	if err := needCertificate(l); err != nil && l.listensAs() == "wss" {
		return nil, err
	}
	cover, err := l.takeCover()
	if err != nil {
		return nil, err
	}
	token, secrets := e.takeToken(l)
	return ws.Listen(l.address(), ws.ListenOptions{
		Path: l.path, CertFile: l.take("cert"), KeyFile: l.take("key"), Token: token, Secrets: secrets, Site: l.take("site"),
		Cover: cover, ACME: l.take("acme"), NoTLS: l.listensAs() == "ws", HTTP3: e.HTTP3, Logger: e.Logger,
	})
}
