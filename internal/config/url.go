package config

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/wgmux/wgmux/internal/edition"
)

// A location is a transport's URL, taken apart. No error about one quotes its
// user, path or parameter values, which may be secrets.
type location struct {
	scheme, user, host, path, name string
	ports                          Ports
	params                         url.Values

	repeatsSNI bool // which release 1 refuses
}

// address has only the first port of a range.
func (l *location) address() string { return net.JoinHostPort(l.host, fmt.Sprint(l.ports.First)) }

func (l *location) authority() string { return net.JoinHostPort(l.host, l.ports.String()) }

// String returns the URL without secrets.
func (l *location) String() string { return l.scheme + "://" + l.authority() }

// parseURL does not use url.Parse, which quotes the whole URL in errors, takes
// a + in base64 for a blank, and stops at a / in a password.
func parseURL(raw string) (*location, error) {
	name, rest, ok := strings.Cut(strings.TrimSpace(raw), "://")
	if !ok {
		return nil, errors.New("not a URL; write SCHEME://HOST:PORT, as in lwo2://192.0.2.1:4000")
	}
	l := &location{scheme: strings.ToLower(name), params: url.Values{}}
	s, ok := schemes[l.scheme]
	if !ok {
		return nil, fmt.Errorf("unknown scheme%s; use one of %s", quoted(l.scheme), strings.Join(Schemes(), ", "))
	}
	if !HasScheme(l.scheme) {
		return nil, edition.LeftOut(l.scheme + "://")
	}
	rest, l.name, _ = strings.Cut(rest, "#")
	if l.scheme == "ss" {
		rest = unwrapShadowsocks(rest)
	}
	if s.template {
		rest = escapeTemplate(rest)
	}
	rest, query, _ := strings.Cut(rest, "?")
	if at := strings.LastIndexByte(rest, '@'); at >= 0 && (s.user || !strings.Contains(rest[:at], "/")) {
		l.user = rest[:at]
		rest = rest[at+1:]
	}
	authority, path, _ := strings.Cut(rest, "/")
	l.path = "/" + path

	var bad bool
	unescape := func(s string) string {
		s, err := url.PathUnescape(s)
		bad = bad || err != nil
		return s
	}
	authority = unescape(authority)
	l.user = unescape(l.user)
	l.path = unescape(l.path)
	l.name = unescape(l.name)
	for pair := range strings.SplitSeq(query, "&") {
		if key, value, _ := strings.Cut(pair, "="); pair != "" {
			l.params.Add(unescape(key), unescape(value))
		}
	}
	// Release 1's init wrote no sni=, so people and their scripts append one to what init writes.
	if names := l.params["sni"]; len(names) > 1 {
		l.params.Set("sni", names[len(names)-1])
		l.repeatsSNI = true
	}
	switch {
	case bad:
		return nil, errors.New("a % is not followed by two hex digits; write % itself as %25")
	case s.user && l.user == "":
		return nil, fmt.Errorf("write %s://METHOD:PASSWORD@HOST:PORT, with any # or ? in the password as %%23 or %%3F", l.scheme)
	case !s.user && l.user != "":
		return nil, fmt.Errorf("%s:// takes nothing before an @; remove that part", l.scheme)
	case !s.path && l.path != "/":
		return nil, fmt.Errorf("%s:// takes no path; remove the part after the port", l.scheme)
	case strings.ContainsFunc(l.name, unicode.IsControl):
		return nil, errors.New("the name after # has a control character; remove it")
	}
	var err error
	if l.host, l.ports, err = splitPorts(authority, s.port); err != nil {
		return nil, err
	}
	return l, nil
}

// SplitAddress checks "host:port". The host may be empty, and the port may be
// left out if it has a default.
func SplitAddress(address, defaultPort string) (host, port string, err error) {
	if !strings.Contains(address[strings.LastIndexByte(address, ']')+1:], ":") {
		if defaultPort == "" {
			return "", "", errors.New("the port is missing; write HOST:PORT")
		}
		address += ":" + defaultPort
	}
	if host, port, err = net.SplitHostPort(address); err != nil {
		return "", "", errors.New("write HOST:PORT, with an IPv6 address in brackets, as in [2001:db8::1]:4000")
	}
	number, err := strconv.ParseUint(port, 10, 16)
	if err != nil || number == 0 {
		return "", "", errors.New("the port must be a number from 1 to 65535")
	}
	addr, err := netip.ParseAddr(host)
	badName := err != nil && host != "" && !isHostName(host)
	if badName || strings.ContainsFunc(addr.Zone(), unicode.IsControl) {
		return "", "", errors.New("the host must be an IP address or a DNS name (an international one in its xn-- form)")
	}
	return host, strconv.FormatUint(number, 10), nil
}

// isHostName refuses digits and dots alone, which are a mistyped address.
func isHostName(s string) bool {
	return len(s) <= 253 && strings.Trim(s, "0123456789.") != "" &&
		strings.Trim(strings.ToLower(s), "abcdefghijklmnopqrstuvwxyz0123456789.-_") == ""
}

// quoted leaves out what may be a secret in the wrong place.
func quoted(name string) string {
	if len(name) > 10 || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789_-") != "" {
		return ""
	}
	return fmt.Sprintf(" %q", name)
}

// take removes a parameter and returns it.
func (l *location) take(key string) string {
	defer l.params.Del(key)
	return l.params.Get(key)
}

// only checks that the parameters are among the known, and given once each.
func (l *location) only(known []string) error {
	for _, key := range slices.Sorted(maps.Keys(l.params)) {
		switch {
		case !slices.Contains(known, key) && len(known) == 0:
			return fmt.Errorf("unknown parameter%s; this URL takes none", quoted(key))
		case !slices.Contains(known, key):
			return fmt.Errorf("unknown parameter%s; this URL takes %s", quoted(key), strings.Join(known, ", "))
		case len(l.params[key]) > 1:
			return fmt.Errorf("parameter %q is given twice; keep one", key)
		}
	}
	return nil
}
