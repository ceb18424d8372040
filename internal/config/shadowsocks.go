package config

import (
	"encoding/base64"
	"errors"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/ss"
)

var shadowsocksScheme = scheme{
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
}

// shadowsocks reads method:password, plain or in SIP002's base64.
func shadowsocks(l *location) (ss.Options, error) {
	user := l.user
	if !strings.Contains(user, ":") {
		user = fromBase64(user)
	}
	method, password, ok := strings.Cut(user, ":")
	if !ok {
		return ss.Options{}, errors.New("before the @, write METHOD:PASSWORD, or that in base64")
	}
	return ss.Options{Method: strings.ToLower(method), Password: password, Target: l.take("target")}, nil
}

// fromBase64 takes either alphabet, and returns nothing for other text.
func fromBase64(text string) string {
	decoded, err := base64.RawURLEncoding.DecodeString(strings.NewReplacer("+", "-", "/", "_", "=", "").Replace(text))
	if err != nil {
		return ""
	}
	return string(decoded)
}

// unwrapShadowsocks rewrites the form from before SIP002, in which all of
// method:password@host:port is in base64, with no escapes inside.
func unwrapShadowsocks(rest string) string {
	wrapped, query, _ := strings.Cut(rest, "?")
	wrapped, _ = url.PathUnescape(wrapped)
	plain := fromBase64(strings.TrimSuffix(wrapped, "/"))
	at := strings.LastIndexByte(plain, '@')
	if at < 0 {
		return rest
	}
	return url.PathEscape(plain[:at]) + "@" + url.PathEscape(strings.TrimSpace(plain[at+1:])) + "?" + query
}

// dropForeignParameters follows SIP002, which has a client ignore what it does not know.
func (e *Env) dropForeignParameters(l *location, known []string) error {
	if l.take("plugin") != "" {
		return errors.New("plugin= changes what is sent, and wgmux runs none; use a port that serves plain UDP")
	}
	warn := func(text string) {
		if e.Logger != nil {
			e.Logger.Warn(l.String() + ": " + text)
		}
	}
	if l.take("outline") != "" && !l.params.Has("target") {
		warn("Outline refuses the default target, which is on loopback; add target= with WireGuard's public address")
	}
	for _, key := range slices.Sorted(maps.Keys(l.params)) {
		if !slices.Contains(known, key) {
			l.params.Del(key)
			warn("ignoring an unknown parameter" + quoted(key))
		}
	}
	return nil
}
