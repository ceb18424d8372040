package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/wgmux/wgmux/internal/carrier/hello"
	"github.com/wgmux/wgmux/transport"
)

// inlineConfig is the parameter that carries a WATER module's configuration,
// in URL-safe base64. It is not config=, so nothing can take it for a path.
const inlineConfig = "config64"

// offerable has the parameters of built-in transports that a relay may set. A
// parameter that is added to a scheme stays out of offers until it is here.
var offerable = []string{"sni", "host", "pin", "token", "hello"}

// local has the parameters that never travel, not even as a module's settings,
// and why.
var local = map[string]string{
	"module":   "an offer names its module by hash",
	"dev":      "only the client chooses its interface",
	"priority": "only the client chooses its priorities",
	"control":  "an offer leads to a wgmux relay",
	"ca":       "that is a file; use pin=",
	"cert":     "that is the relay's file; write the URL as clients dial it, with pin= if need be",
	"key":      "that is the relay's file; write the URL as clients dial it, with pin= if need be",
}

// An Offer is a URL from a relay that names no file and no interface.
type Offer struct {
	Host        string   // empty for the one by which the client knows the relay
	ServerNames []string // from sni= and host=, without ports
	NeedsModule bool

	location location
}

// ParseOffer refuses a URL that says anything about the client's machine.
func ParseOffer(raw string) (Offer, error) {
	l, err := parseURL(raw)
	if err != nil {
		return Offer{}, err
	}
	if strings.Contains(l.host, "%") {
		return Offer{}, errors.New("an address with a zone cannot be offered: only the client chooses its interface")
	}
	if l.repeatsSNI {
		return Offer{}, errors.New(`parameter "sni" is given twice; keep one`)
	}
	o := Offer{Host: l.host, NeedsModule: l.hasModule(), location: *l}
	for _, key := range slices.Sorted(maps.Keys(l.params)) {
		// To a packet module, key= is a setting like any other.
		if why, ok := local[key]; ok && (key != "key" || l.scheme != "wasm") {
			return Offer{}, fmt.Errorf("%s= cannot be offered: %s", key, why)
		}
	}
	switch l.scheme {
	case "udp":
		return Offer{}, errors.New("udp:// is bare WireGuard, which only the client's own --via may ask for")
	case "awg":
		settings, err := l.amnezia()
		if err == nil && IsBareAmnezia(settings) {
			err = ErrBareAmnezia
		}
		return o, err
	case "wasm":
		return o, nil
	case "water":
		return o, l.only([]string{inlineConfig})
	}
	known := slices.DeleteFunc(slices.Clone(schemes[l.scheme].client), func(key string) bool { return !slices.Contains(offerable, key) })
	if err := l.only(known); err != nil {
		return Offer{}, err
	}
	if hello.IsFile(l.params.Get("hello")) {
		return Offer{}, errors.New("hello= cannot be offered: that is a file, or a browser that this wgmux does not know")
	}
	o.ServerNames = l.serverNames()
	return o, nil
}

func (l *location) hasModule() bool { return schemes[l.scheme].offered != nil }

// ServerNames returns the names that a valid URL gives in sni= and host=.
func ServerNames(raw string) []string {
	if l, err := parseURL(raw); err == nil && !schemes[l.scheme].open {
		return l.serverNames()
	}
	return nil
}

func (l *location) serverNames() (names []string) {
	for _, key := range []string{"sni", "host"} {
		name := l.params.Get(key)
		if host, _, err := SplitAddress(name, "443"); err == nil && host != "" {
			name = host
		}
		if name != "" {
			names = append(names, name)
		}
	}
	return names
}

// Candidate returns the offer's candidate for a host, and a function that frees
// its module. The module must be signed, whatever e allows of the user's own.
func (o Offer) Candidate(e *Env, host string, code, signature []byte) (c transport.Candidate, release func(), err error) {
	l := o.location
	own := e.Fresh()
	l.host = host
	l.params = maps.Clone(l.params)
	own.Modules.AllowUnsigned = false
	if offered := schemes[l.scheme].offered; offered != nil {
		c, err = offered(own, &l, code, signature)
	} else {
		c, err = own.candidate(&l)
	}
	if err != nil {
		own.Close()
		return c, nil, o.location.hide(err)
	}
	c.LastPort = l.ports.lastPort()
	return c, own.Close, nil
}

// hide takes l's secrets out of an error that a module may have worded.
func (l *location) hide(err error) error {
	secrets := slices.Concat(slices.Collect(maps.Values(l.params))...)
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	text := err.Error()
	for _, secret := range secrets {
		if len(secret) >= 4 { // a shorter one is no secret, and would match all over
			text = strings.ReplaceAll(text, secret, "(hidden)")
		}
	}
	return errors.New(text)
}

// An OwnOffer is one of a relay's offers, split into what travels and what does not.
type OwnOffer struct{ Name, URL, ModuleFile string }

// ParseOwnOffer checks that one of a relay's listening URLs serves an offer.
func ParseOwnOffer(raw string, listens []string) (OwnOffer, error) {
	l, err := parseURL(raw)
	if err != nil {
		return OwnOffer{}, err
	}
	o := OwnOffer{Name: cmp.Or(l.name, l.String()), ModuleFile: l.params.Get("module")}
	served := slices.ContainsFunc(listens, func(raw string) bool {
		listener, err := parseURL(raw)
		return err == nil && listener.serves(l)
	})
	if l.hasModule() {
		l.params.Del("module")
	}
	if embed := schemes[l.scheme].embed; embed != nil {
		if err := embed(l); err != nil {
			return OwnOffer{}, err
		}
	}
	o.URL = l.encode()
	switch u, err := ParseOffer(o.URL); {
	case err != nil:
		return OwnOffer{}, err
	case u.NeedsModule && o.ModuleFile == "":
		return OwnOffer{}, errors.New("needs a module; add ?module=FILE")
	case !served:
		return OwnOffer{}, fmt.Errorf("no --listen serves %v; add one with the same scheme and port, and any password, path, token, settings or module", l)
	}
	return o, nil
}

func (l *location) serves(offer *location) bool {
	proxied := l.listensAs() == "ws" && offer.listensAs() == "wss" // a reverse proxy has the offer's port
	direct := l.listensAs() == offer.listensAs() && l.ports.contains(offer.ports)
	if !proxied && !direct {
		return false
	}
	if l.scheme == "awg" {
		ours, _ := l.amnezia() // others report a mistake in either
		theirs, _ := offer.amnezia()
		return Amnezia{Options: ours}.Agrees(Amnezia{Options: theirs})
	}
	sameAccess := l.user == offer.user && l.path == offer.path && l.params.Get("token") == offer.params.Get("token")
	return sameAccess && sameFile(l.params.Get("module"), offer.params.Get("module"))
}

// encode is the reverse of parseURL, but leaves the name out.
func (l *location) encode() string {
	escape := func(s string) string { return strings.ReplaceAll(url.QueryEscape(s), "+", "%20") }
	text := l.scheme + "://"
	if l.user != "" {
		text += escape(l.user) + "@"
	}
	text += strings.ReplaceAll(l.authority(), "%", "%25")
	if l.path != "/" {
		text += "/" + escape(l.path[1:])
	}
	if len(l.params) > 0 {
		text += "?" + strings.ReplaceAll(l.params.Encode(), "+", "%20")
	}
	return text
}
