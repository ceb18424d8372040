package provision

import (
	"fmt"
	"net"
	"slices"
	"strconv"
)

// fallbackHosts is how many of the hosts have the fallbacks: enough for an
// address of each family, and few enough for a link's length.
const fallbackHosts = 2

const dnsPort = 53

// A fallback is a listener on a port that strict networks leave open. None
// speaks that port's protocol to strangers, so none resolves or amplifies.
type fallback struct {
	name, scheme, network string
	port                  int
	bind                  string // empty for every address
}

var wantedFallbacks = []fallback{
	{name: "veil-53", scheme: "veil", network: "udp", port: dnsPort},
	{name: "veil-123", scheme: "veil", network: "udp", port: 123},
	{name: "http", scheme: "http", network: "tcp", port: 80},
}

// pickFallbacks returns those whose port is free. Where a local resolver has
// one on loopback, it is often still free on the public address.
func pickFallbacks(o Options, canBind func(network, address string) bool) (picked []fallback) {
	for _, f := range wantedFallbacks {
		binds := f.binds(o.Hosts[0])
		wireGuards := f.network == "udp" && (f.port == int(o.WireGuardPort) || f.port == int(o.Forward.Port()))
		i := slices.IndexFunc(binds, func(host string) bool { return canBind(f.network, f.at(host)) })
		uncovered := f.scheme == "http" && o.Cover != ""
		if i >= 0 && !wireGuards && !uncovered {
			f.bind = binds[i]
			picked = append(picked, f)
		}
	}
	return picked
}

// binds returns where f may listen, the best first.
func (f fallback) binds(host string) []string {
	switch {
	case net.ParseIP(host) == nil:
		return []string{""}
	case f.port == dnsPort: // so that a resolver for the tunnel's clients can still start
		return []string{host, ""}
	}
	return []string{"", host}
}

// canBind gives no benefit of the doubt, since a relay does not start without all its ports.
func canBind(network, address string) bool { return bind(network, address) == nil }

func (f fallback) at(host string) string { return net.JoinHostPort(host, strconv.Itoa(f.port)) }

// hosts returns those of a relay's hosts at which clients should try f.
func (f fallback) hosts(all []string) []string {
	if f.bind != "" {
		return all[:1]
	}
	return all[:min(len(all), fallbackHosts)]
}

// fallbackURL has a path of its own for http, which shows it to the network.
func (r *Relay) fallbackURL(f fallback, host string) string {
	url := f.scheme + "://" + f.at(host)
	if f.scheme == "http" {
		url += r.plainPath
	}
	return url
}

func (r *Relay) fallbackListens() (urls []string) {
	for _, f := range r.fallbacks {
		url := r.fallbackURL(f, f.bind)
		if f.scheme == "http" {
			url += query(parameter{"site", r.Site})
		}
		urls = append(urls, url)
	}
	return urls
}

// fallbackVias returns the clients' URLs for the fallbacks of one network.
func (r *Relay) fallbackVias(network string) (urls []string) {
	for _, f := range r.fallbacks {
		for i, host := range f.hosts(r.Hosts) {
			if f.network == network {
				urls = append(urls, r.fallbackURL(f, host)+"#"+numbered(f.name, i))
			}
		}
	}
	return urls
}

// numbered names the candidate for the ith host.
func numbered(name string, i int) string {
	if i == 0 {
		return name
	}
	return fmt.Sprint(name, "-", i+1)
}
