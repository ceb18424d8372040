//go:build !small

package config

import (
	"cmp"
	"errors"

	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/quic"
)

var quicScheme = scheme{
	port: "443", path: true, template: true,
	client: []string{"target", "sni", "host", "ca", "pin", "token"}, server: []string{"cert", "key", "token", "site"},
	candidate: quicCandidate,
	listen: func(e *Env, l *location) (transport.Listener, error) {
		if err := needCertificate(l); err != nil {
			return nil, err
		}
		if l.path != "/" {
			return nil, errors.New("a listener takes no path; remove the part after the port")
		}
		token, secrets := e.takeToken(l)
		return quic.Listen(l.address(), quic.ListenOptions{
			CertFile: l.take("cert"), KeyFile: l.take("key"), Token: token, Secrets: secrets, Site: l.take("site"),
			PathMTU: e.PathMTU, Logger: e.Logger,
		})
	},
}

// unsplitMargin brings the MTU down to 1280, whose packets fit whole on a path of 1420.
const unsplitMargin = 80

func quicCandidate(e *Env, l *location) (transport.Candidate, error) {
	o := quic.Options{
		Target: l.take("target"), Host: l.take("host"), ServerName: l.take("sni"),
		CAFile: l.take("ca"), Pin: l.take("pin"), Token: l.take("token"),
	}
	if l.path != "/" {
		o.Template = l.path
	}
	c, err := quic.Candidate(l.address(), o)
	// Such a server drops fragments, and the path's MTU is only a guess.
	if o.Template != "" && cmp.Or(e.PathMTU, transport.DefaultPathMTU) == transport.DefaultPathMTU {
		c.Overhead += unsplitMargin
	}
	return c, err
}
