package provision

import (
	"net"
	"slices"
	"strconv"
	"strings"
)

// vias returns what clients dial, in order. Hosts take their turns two at a
// time, so that a network with only TCP 443 waits no longer for four.
func (r *Relay) vias() (urls []string) {
	add := func(hosts []string, name, scheme string, port int, rest func(host string) string) {
		for _, host := range hosts {
			address := net.JoinHostPort(host, strconv.Itoa(port))
			urls = append(urls, scheme+"://"+address+rest(host)+"#"+numbered(name, slices.Index(r.Hosts, host)))
		}
	}
	addFront := func(name, scheme string) {
		if r.Front != "" {
			urls = append(urls, scheme+"://"+r.Front+r.webPath+"#"+name)
		}
	}
	direct := func(host string) string { return r.webPath + r.clientQuery(host) }
	for hosts := range slices.Chunk(r.Hosts, 2) {
		add(hosts, "veil", "veil", r.veil, func(string) string { return "" })
		if r.quic != 0 {
			add(hosts, "quic", "quic", r.quic, r.clientQuery)
		}
		if r.ws != 0 {
			add(hosts, "site", "wss", https, r.throughSite)
		}
		add(hosts, "wss", "wss", r.wss, direct)
	}
	addFront("front", "wss")
	urls = append(urls, r.fallbackVias("udp")...)
	if few := r.Hosts[:min(len(r.Hosts), fallbackHosts)]; r.ws != 0 {
		add(few, "site-https", "https", https, r.throughSite)
	} else {
		add(few, "https", "https", r.wss, direct)
	}
	addFront("front-https", "https")
	urls = append(urls, r.fallbackVias("tcp")...)
	if r.awg != 0 { // last, since it shows a filter the most; and once, since it is long
		urls = append(urls, r.amneziaURL(r.Hosts[0])+"#awg")
	}
	return urls
}

// clientQuery says how a client checks the relay at host.
func (r *Relay) clientQuery(host string) string {
	name := r.nameAt(host)
	if name == host {
		name = ""
	}
	return query(parameter{"pin", r.id.pin}, parameter{"sni", name})
}

// throughSite is for the web server that has port 443, and a certificate of its own.
func (r *Relay) throughSite(host string) string {
	if !isAddress(host) || r.id.isInvented || r.Cover != "" || r.id.name == host {
		return r.webPath
	}
	return r.webPath + query(parameter{"sni", r.id.name})
}

// listenQuery is for a listener with TLS.
func (r *Relay) listenQuery(more ...parameter) string {
	return query(append([]parameter{{"cert", r.id.certFile}, {"key", r.id.keyFile}, {"site", r.Site}}, more...)...)
}

type parameter struct{ key, value string }

// query leaves out those with no value.
func query(parameters ...parameter) string {
	var pairs []string
	for _, p := range parameters {
		if p.value != "" {
			pairs = append(pairs, p.key+"="+escape(p.value))
		}
	}
	if pairs == nil {
		return ""
	}
	return "?" + strings.Join(pairs, "&")
}
