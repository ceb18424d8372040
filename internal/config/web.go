package config

import (
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/httpstream"
)

// One listener takes WebSockets and plain requests, so they have the same settings.

func plainWeb(candidate func(*Env, *location) (transport.Candidate, error)) scheme {
	return scheme{
		port: "80", path: true, client: []string{"host", "token"}, server: []string{"token", "site"},
		candidate: candidate, listen: webSocketListener,
	}
}

func secureWeb(candidate func(*Env, *location) (transport.Candidate, error)) scheme {
	return scheme{
		port: "443", path: true,
		client: []string{"sni", "host", "ca", "pin", "token", "hello"}, server: []string{"cert", "key", "token", "site", "cover", "acme"},
		candidate: candidate, listen: webSocketListener,
	}
}

// listensAs returns the scheme of the listener that serves l.
func (l *location) listensAs() string {
	switch l.scheme {
	case "http":
		return "ws"
	case "https":
		return "wss"
	}
	return l.scheme
}

func requestsCandidate(_ *Env, l *location) (transport.Candidate, error) {
	return httpstream.Candidate(l.address(), httpstream.Options{
		Path: l.path, Host: l.take("host"), ServerName: l.take("sni"),
		CAFile: l.take("ca"), Pin: l.take("pin"), Token: l.take("token"), Hello: l.take("hello"), NoTLS: l.scheme == "http",
	})
}
