package proxy

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"strconv"
	"strings"
)

// maxCredential is the most that SOCKS5 can carry, as a name or a password.
const maxCredential = 255

// Parse takes "http://" or "socks5://", "[USER:PASSWORD@]HOST[:PORT]". Without
// a scheme it means HTTP, as it does to curl. No error quotes the URL.
func Parse(text string) (*Proxy, error) {
	text = strings.TrimSpace(text)
	scheme, rest, found := strings.Cut(text, "://")
	if !found {
		scheme = "http"
		rest = text
	}
	p := new(Proxy)
	port := "80"
	switch strings.ToLower(scheme) {
	case "http":
	case "socks5", "socks5h", "socks":
		p.socks = true
		port = "1080"
	case "https":
		return nil, errors.New("TLS to a proxy is not supported; most proxies for HTTPS take http://")
	default:
		return nil, errors.New("the scheme must be http:// or socks5://")
	}
	// People paste passwords as they are, so all before the last @ is taken for one.
	at := strings.LastIndexByte(rest, '@')
	if at >= 0 {
		if err := p.setCredentials(rest[:at]); err != nil {
			return nil, err
		}
	}
	var err error
	p.address, err = parseAddress(rest[at+1:], port)
	if err != nil {
		return nil, err
	}
	return p, nil
}

func (p *Proxy) setCredentials(text string) error {
	user, password, _ := strings.Cut(text, ":")
	user, userErr := url.PathUnescape(user)
	password, passwordErr := url.PathUnescape(password)
	switch {
	case userErr != nil || passwordErr != nil:
		return errors.New("in the user's name and password, write % as %25")
	case user == "":
		return errors.New("the user's name is missing; write USER:PASSWORD@HOST:PORT")
	case p.socks && max(len(user), len(password)) > maxCredential:
		return errors.New("SOCKS5 takes a name and a password of at most 255 bytes each")
	case !p.socks && strings.Contains(user, ":"):
		return errors.New("HTTP cannot send a user's name that has a colon")
	}
	p.user = user
	p.password = password
	return nil
}

func parseAddress(text, defaultPort string) (string, error) {
	u, err := url.Parse("//" + strings.TrimSuffix(text, "/"))
	if err != nil || u.Hostname() == "" || strings.ContainsAny(u.Hostname(), "[]") {
		return "", errors.New("write HOST:PORT, with an IPv6 address in brackets, as in http://192.0.2.1:3128")
	}
	if u.Path != "" || strings.ContainsAny(text, "?#") {
		return "", errors.New("nothing may follow HOST:PORT; for a PAC file, give the proxy that it names")
	}
	if strings.Contains(u.Hostname(), ":") && !strings.HasPrefix(u.Host, "[") {
		return "", errors.New("write an IPv6 address in brackets, and a password as USER:PASSWORD@HOST:PORT")
	}
	port, err := strconv.ParseUint(cmp.Or(u.Port(), defaultPort), 10, 16)
	if err != nil || port == 0 {
		return "", errors.New("the port must be a number from 1 to 65535")
	}
	return net.JoinHostPort(u.Hostname(), strconv.FormatUint(port, 10)), nil
}
