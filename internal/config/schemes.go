package config

import (
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/wgmux/wgmux/lwo"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/quic"
	"github.com/wgmux/wgmux/transport/ss"
	"github.com/wgmux/wgmux/transport/tcp"
	"github.com/wgmux/wgmux/transport/veil"
	"github.com/wgmux/wgmux/transport/ws"
	"github.com/wgmux/wgmux/wasm"
	"github.com/wgmux/wgmux/wasm/water"
)

// A scheme is the URLs of one transport.
type scheme struct {
	port           string   // the default, if there is one
	user, path     bool     // whether the URL has these parts
	client, server []string // parameters
	open           bool     // any parameter is allowed

	candidate func(*Env, *location) (transport.Candidate, error)
	listen    func(*Env, *location) (transport.Listener, error)
}

var schemes = map[string]scheme{
	"udp": {
		candidate: func(_ *Env, l *location) (transport.Candidate, error) { return transport.UDP(l.address()), nil },
		listen: func(_ *Env, l *location) (transport.Listener, error) {
			return transport.ListenUDP(l.address(), transport.Plain)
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
			if len(e.ClientKeys) == 0 && e.Secret == (transport.Secret{}) {
				return nil, errors.New("needs the clients' public keys; give --client-key for each, or --wireguard")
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
			return veil.Listen(l.address(), e.Secret)
		},
	},
	"tcp": {
		candidate: func(_ *Env, l *location) (transport.Candidate, error) { return tcp.Candidate(l.address()), nil },
		listen:    func(_ *Env, l *location) (transport.Listener, error) { return tcp.Listen(l.address()) },
	},
	"ss": {
		user: true, client: []string{"target"},
		candidate: func(_ *Env, l *location) (transport.Candidate, error) {
			c, err := shadowsocks(l)
			if err != nil {
				return transport.Candidate{}, err
			}
			return ss.Candidate(l.address(), c)
		},
		listen: func(_ *Env, l *location) (transport.Listener, error) {
			c, err := shadowsocks(l)
			if err != nil {
				return nil, err
			}
			return ss.Listen(l.address(), c)
		},
	},
	"ws": {
		port: "80", path: true, client: []string{"host", "token"}, server: []string{"token", "site"},
		candidate: webSocketCandidate, listen: webSocketListener,
	},
	"wss": {
		port: "443", path: true,
		client: []string{"sni", "host", "ca", "pin", "token"}, server: []string{"cert", "key", "token", "site"},
		candidate: webSocketCandidate, listen: webSocketListener,
	},
	"quic": {
		port:   "443",
		client: []string{"target", "sni", "host", "ca", "pin", "token"}, server: []string{"cert", "key", "token", "site"},
		candidate: func(_ *Env, l *location) (transport.Candidate, error) {
			return quic.Candidate(l.address(), quic.Options{
				Target: l.take("target"), Host: l.take("host"), ServerName: l.take("sni"),
				CAFile: l.take("ca"), Pin: l.take("pin"), Token: l.take("token"),
			})
		},
		listen: func(e *Env, l *location) (transport.Listener, error) {
			if err := needCertificate(l); err != nil {
				return nil, err
			}
			return quic.Listen(l.address(), quic.ListenOptions{
				CertFile: l.take("cert"), KeyFile: l.take("key"), Token: l.take("token"), Site: l.take("site"),
				PathMTU: e.PathMTU, Logger: e.Logger,
			})
		},
	},
	"wasm": {
		open: true,
		candidate: func(e *Env, l *location) (transport.Candidate, error) {
			module, err := e.module(l.take("module"))
			if err != nil {
				return transport.Candidate{}, err
			}
			return module.Candidate(l.address(), l.params)
		},
		listen: func(e *Env, l *location) (transport.Listener, error) {
			module, err := e.module(l.take("module"))
			if err != nil {
				return nil, err
			}
			return module.Listen(l.address(), l.params)
		},
	},
	"water": {
		client: []string{"module", "config"}, server: []string{"module", "config"},
		candidate: func(e *Env, l *location) (transport.Candidate, error) {
			module, config, err := e.waterModule(l)
			if err != nil {
				return transport.Candidate{}, err
			}
			return module.Candidate(l.address(), config)
		},
		listen: func(e *Env, l *location) (transport.Listener, error) {
			module, config, err := e.waterModule(l)
			if err != nil {
				return nil, err
			}
			return module.Listen(l.address(), config)
		},
	},
}

func (e *Env) needServerKey() error {
	if e.ServerKey == (transport.Key{}) {
		return errors.New("needs the server's public key; give --server-key or --wireguard")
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

// defaultToken derives the bearer token from the secret, which a reverse proxy
// that reads the token cannot work back to.
func (e *Env) defaultToken(s scheme, l *location) {
	if e.Secret != (transport.Secret{}) && slices.Contains(s.client, "token") && !l.params.Has("token") {
		token, _ := hkdf.Key(sha256.New, e.Secret[:], nil, "wgmux token v1", 24) // fails only on size
		l.params.Set("token", base64.RawURLEncoding.EncodeToString(token))
	}
}

// shadowsocks reads method:password, plain or in SIP002's base64.
func shadowsocks(l *location) (ss.Config, error) {
	user := l.user
	if !strings.Contains(user, ":") {
		urlSafe := strings.NewReplacer("+", "-", "/", "_", "=", "").Replace(user)
		if decoded, err := base64.RawURLEncoding.DecodeString(urlSafe); err == nil {
			user = string(decoded)
		}
	}
	method, password, ok := strings.Cut(user, ":")
	if !ok {
		return ss.Config{}, errors.New("before the @, write METHOD:PASSWORD, or that in base64")
	}
	return ss.Config{Method: strings.ToLower(method), Password: password, Target: l.take("target")}, nil
}

func webSocketCandidate(_ *Env, l *location) (transport.Candidate, error) {
	return ws.Candidate(l.address(), ws.Options{
		Path: l.path, Host: l.take("host"), ServerName: l.take("sni"),
		CAFile: l.take("ca"), Pin: l.take("pin"), Token: l.take("token"), NoTLS: l.scheme == "ws",
	})
}

func webSocketListener(e *Env, l *location) (transport.Listener, error) {
	if err := needCertificate(l); err != nil && l.scheme == "wss" {
		return nil, err
	}
	return ws.Listen(l.address(), ws.ListenOptions{
		Path: l.path, CertFile: l.take("cert"), KeyFile: l.take("key"), Token: l.take("token"), Site: l.take("site"),
		NoTLS: l.scheme == "ws", Logger: e.Logger,
	})
}

func (e *Env) module(path string) (*wasm.Module, error) {
	return loadOnce(e, &e.loaded, path, wasm.Load)
}

func (e *Env) waterModule(l *location) (module *water.Module, config []byte, err error) {
	if config, err = waterConfig(l); err != nil {
		return nil, nil, err
	}
	module, err = loadOnce(e, &e.loadedWater, l.take("module"), water.Load)
	return module, config, err
}

// waterConfig takes config= from l, and returns nil if there is none.
func waterConfig(l *location) (config []byte, err error) {
	if !l.params.Has("config") {
		return nil, nil
	}
	f, err := os.Open(l.take("config"))
	if err == nil {
		defer f.Close()
		config, err = io.ReadAll(io.LimitReader(f, water.MaxConfig+1)) // so that a larger one is refused
	}
	if err != nil {
		// Without the path, which may be the configuration itself, given by mistake.
		return nil, fmt.Errorf("config= must name a file that can be read: %w", errors.Unwrap(err))
	}
	return config, nil
}

// loadOnce loads each file once.
func loadOnce[M any](e *Env, loaded *map[string]*M, path string, load func(string, wasm.Options) (*M, error)) (*M, error) {
	if path == "" {
		return nil, errors.New("needs a module; add ?module=FILE")
	}
	if module := (*loaded)[path]; module != nil {
		return module, nil
	}
	module, err := load(path, e.Modules)
	if err != nil {
		if _, missing := os.Stat(path); missing == nil && !e.Modules.AllowUnsigned {
			if _, refused := wasm.VerifyFile(path, e.Modules.Trust); refused != nil {
				err = fmt.Errorf("%w; get it and its signature from its author, and give --trust that author's key", err)
			}
		}
		return nil, err
	}
	if *loaded == nil {
		*loaded = map[string]*M{}
	}
	(*loaded)[path] = module
	return module, nil
}
