package config

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/awg"
)

// ErrBareAmnezia is for an awg:// URL from someone else that disguises nothing.
var ErrBareAmnezia = errors.New("with these settings, awg:// is bare WireGuard, which only the client itself may ask for")

var amneziaScheme = scheme{
	open: true, // package awg knows them
	candidate: func(e *Env, l *location) (transport.Candidate, error) {
		o, err := l.amnezia()
		if err != nil {
			return transport.Candidate{}, err
		}
		if err := e.needServerKey(); err != nil {
			return transport.Candidate{}, err
		}
		return awg.Candidate(l.address(), o, e.ServerKey, e.ClientKeys[0])
	},
	listen: func(e *Env, l *location) (transport.Listener, error) {
		o, err := l.amnezia()
		if err != nil {
			return nil, err
		}
		if err := e.needServerKey(); err != nil {
			return nil, err
		}
		if err := e.needClientKeys(); err != nil && o.NeedsClientKey() {
			return nil, err
		}
		return awg.Listen(l.address(), o, e.ServerKey)
	},
}

// amnezia takes every parameter for a setting of AmneziaWG's.
func (l *location) amnezia() (o awg.Options, _ error) {
	if len(l.params) == 0 {
		return o, errors.New("needs the server's AmneziaWG settings, as in ?jc=4&jmin=40&jmax=90&s1=37&s2=118&h1=100")
	}
	seen := map[string]bool{}
	for _, key := range slices.Sorted(maps.Keys(l.params)) {
		err := o.Set(key, l.params.Get(key))
		if errors.Is(err, awg.ErrUnknownKey) {
			return o, fmt.Errorf("parameter%s: %w", quoted(strings.ToLower(key)), err)
		}
		if err != nil {
			return o, err
		}
		if LacksTags(key, l.params.Get(key)) {
			return o, fmt.Errorf("parameter %q has no tag; write bytes as in <b 0xc700>", key)
		}
		folded := strings.ToLower(strings.ReplaceAll(key, "_", ""))
		if seen[folded] || len(l.params[key]) > 1 {
			return o, fmt.Errorf("parameter %q is given twice; keep one", key)
		}
		seen[folded] = true
	}
	return o, o.Check()
}

var decoyKey = regexp.MustCompile(`^[Ii][1-5]$`)

// LacksTags reports whether a setting is a decoy of mere text, which AmneziaWG skips.
func LacksTags(key, value string) bool {
	return decoyKey.MatchString(key) && value != "" && !strings.Contains(value, "<")
}

// An Amnezia is an AmneziaWG server, as an awg:// URL describes it.
type Amnezia struct {
	Address string
	awg.Options
}

// IsAmnezia reports whether a URL has the scheme awg://.
func IsAmnezia(url string) bool {
	return strings.HasPrefix(strings.ToLower(strings.TrimSpace(url)), "awg://")
}

// ParseAmnezia reads an awg:// URL that names nothing on the client's machine.
func ParseAmnezia(url string) (Amnezia, error) {
	l, err := parseURL(url)
	if err != nil {
		return Amnezia{}, err
	}
	if l.scheme != "awg" {
		return Amnezia{}, errors.New("want an awg:// URL")
	}
	l.take("control")
	o, err := l.amnezia()
	return Amnezia{l.address(), o}, err
}

// URL holds the header key, if there is one, so keep it out of logs.
func (a Amnezia) URL() string {
	// Set has left no other character in a value that a URL or a config minds.
	escape := strings.NewReplacer(" ", "%20", "<", "%3C", ">", "%3E").Replace
	var params []string
	for key, value := range a.All() {
		params = append(params, strings.ToLower(key)+"="+escape(value))
	}
	return "awg://" + strings.ReplaceAll(a.Address, "%", "%25") + "?" + strings.Join(params, "&")
}

// Agrees reports whether two ends with these settings understand each other.
func (a Amnezia) Agrees(b Amnezia) bool {
	shared := func(o awg.Options) map[string]string {
		return maps.Collect(awg.Options{S: o.S, H: o.H, HeaderProtectionKey: o.HeaderProtectionKey, RandomTrailers: o.RandomTrailers}.All())
	}
	return maps.Equal(shared(a.Options), shared(b.Options))
}

// IsBareAmnezia reports whether WireGuard's initiation goes out as it is, with at most
// decoys before it. A filter needs no more, whatever becomes of the other messages.
func IsBareAmnezia(o awg.Options) bool {
	hasStockWord := o.H[0] == awg.Range{} || o.H[0] == awg.Range{Low: 1, High: 1}
	return hasStockWord && o.S[0] == 0 && !o.RandomTrailers
}
