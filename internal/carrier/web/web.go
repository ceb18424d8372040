// Package web is what the transports that pose as a web server have in common:
// names, the bearer token, and the site that strangers see.
package web

import (
	"cmp"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
)

// MaxHeaderBytes limits the header of a request or response.
const MaxHeaderBytes = 32 << 10

// Names fills in a client's defaults. The server name is the host of the
// "host:port" address, and Host is the server name, with the port if a browser
// would send it.
func Names(address, serverName, host, defaultPort string) (_, _ string, err error) {
	addressHost, port, err := net.SplitHostPort(address)
	if err != nil {
		return "", "", err
	}
	addressHost, _, _ = strings.Cut(addressHost, "%") // a zone means nothing to the server
	if addressHost == "" {
		return "", "", fmt.Errorf("the address %q has no host", address)
	}
	serverName = cmp.Or(serverName, addressHost)
	if !validHost(serverName) || (strings.Contains(serverName, ":") && net.ParseIP(serverName) == nil) {
		return "", "", fmt.Errorf("%q is not a server name: want an ASCII host name with no port", serverName)
	}
	host = cmp.Or(host, strings.TrimSuffix(net.JoinHostPort(serverName, port), ":"+defaultPort))
	if !validHost(host) {
		return "", "", fmt.Errorf("%q cannot be sent as Host: want an ASCII host name, perhaps with a port", host)
	}
	return serverName, host, nil
}

// A Token is a bearer token. The empty one means that none is required.
type Token string

// ParseToken checks that s can travel in a header. The error does not quote it.
func ParseToken(s string) (Token, error) {
	if strings.ContainsFunc(s, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", errors.New("the token must be printable ASCII with no blanks (in a URL, write + as %2B)")
	}
	return Token(s), nil
}

// Header returns a new request header that presents t.
func (t Token) Header() http.Header {
	if t == "" {
		return http.Header{}
	}
	return http.Header{"Authorization": {"Bearer " + string(t)}}
}

// admits reports whether r presents t.
func (t Token) admits(r *http.Request) bool {
	scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return t == "" || (Equal(given, string(t)) && strings.EqualFold(scheme, "Bearer"))
}

// Equal compares a guess with a secret, in a time that tells nothing about how
// near the guess was in content or length.
func Equal(guess, secret string) bool {
	a := sha256.Sum256([]byte(guess))
	b := sha256.Sum256([]byte(secret))
	return subtle.ConstantTimeCompare(a[:], b[:]) == 1
}

// Status names a status code. The server's own wording could be anything.
func Status(code int) string {
	return strings.TrimSpace(fmt.Sprint(code, " ", http.StatusText(code)))
}

// The next two are in package httpguts too, which would link IDNA's tables.

// validHost reports whether s has only the bytes of a host and port (RFC 3986, 3.2.2).
func validHost(s string) bool {
	return strings.Trim(s, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._~!$&'()*+,;=%:[]") == ""
}

// AsksUpgrade reports whether r's Upgrade headers list a protocol.
func AsksUpgrade(r *http.Request, protocol string) bool {
	for item := range strings.SplitSeq(strings.Join(r.Header["Upgrade"], ","), ",") {
		// The lengths differ if Unicode's folding has made the match.
		item = strings.Trim(item, " \t")
		if len(item) == len(protocol) && strings.EqualFold(item, protocol) {
			return true
		}
	}
	return false
}
