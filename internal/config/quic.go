//go:build !small

package config

import (
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/quic"
)

var quicScheme = scheme{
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
		token, secrets := e.takeToken(l)
		return quic.Listen(l.address(), quic.ListenOptions{
			CertFile: l.take("cert"), KeyFile: l.take("key"), Token: token, Secrets: secrets, Site: l.take("site"),
			PathMTU: e.PathMTU, Logger: e.Logger,
		})
	},
}
