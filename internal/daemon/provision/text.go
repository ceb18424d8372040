package provision

import (
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"

	"github.com/wgmux/wgmux/internal/config"
	"github.com/wgmux/wgmux/transport"
)

// config names WireGuard's port and public key instead of its file, so that the
// relay needs no access to the private key, unless it must know the clients' keys.
func (r *Relay) config() string {
	var b strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&b, format+"\n", args...) }
	line("# Each key is a flag of \"wgmux relay\".\n[Relay]")
	line("Forward = %v", r.Forward)
	if r.FwMark != 0 {
		line("FwMark = %d", r.FwMark)
	}
	if r.ServerKey != (transport.Key{}) {
		line("ServerKey = %v", r.ServerKey)
	}
	if r.amnezia.NeedsClientKey() {
		line("WireGuard = %s", r.WireGuard)
	}
	line("SecretFile = %s", r.secretFile())
	line("AddressKey = %s", r.addressKeyFile())
	for _, key := range r.Trust {
		line("Trust = %s", key)
	}
	line("Listen = veil://:%d", r.veil)
	if r.quic != 0 {
		line("Listen = quic://:%d%s", r.quic, r.listenQuery())
	}
	if r.ws != 0 {
		line("Listen = ws://127.0.0.1:%d%s", r.ws, r.webPath)
	}
	line("Listen = wss://:%d%s%s", r.wss, r.webPath, r.listenQuery(parameter{"cover", r.Cover}, parameter{"acme", r.ACME}))
	if r.awg != 0 {
		line("Listen = %s", r.amneziaURL(""))
	}
	if len(r.fallbacks) > 0 {
		line("# Strict networks leave these ports open. If another program needs one, remove it here and below.")
	}
	for _, url := range r.fallbackListens() {
		line("Listen = %s", url)
	}

	line("\n# What clients dial, in order. A reload tells them of a new line, and \"wgmux link\" prints the new link.\n[Link]")
	for _, url := range r.vias() {
		line("Via = %s", url)
	}
	return b.String()
}

func (r *Relay) amneziaURL(host string) string {
	return config.Amnezia{Address: net.JoinHostPort(host, strconv.Itoa(r.awg)), Options: r.amnezia}.URL()
}

// escape makes a parameter of a path or a URL, and keeps its slashes and colons legible.
func escape(path string) string {
	return strings.NewReplacer("%2F", "/", "%3A", ":", "+", "%20").Replace(url.QueryEscape(path))
}

// Advice tells the operator what was done, and what is left to do.
func (r *Relay) Advice() string {
	var b strings.Builder
	fmt.Fprintf(&b, "Wrote %s, with its keys beside it.\n\nOpen these ports in the server's firewall:\n", r.Path)
	open := func(network string, port int, name string) {
		if port != 0 {
			fmt.Fprintf(&b, "  %5d/%s  %s\n", port, network, name)
		}
	}
	open("udp", r.veil, "veil")
	open("udp", r.quic, "quic")
	open("tcp", r.wss, "wss, https")
	for _, f := range r.fallbacks {
		open(f.network, f.port, f.scheme+", for networks that pass little else")
	}
	open("udp", r.awg, "awg, for AmneziaWG "+r.Amnezia)
	if r.quic != 0 && r.quic != https {
		fmt.Fprintf(&b, "\nUDP port 443 is taken, so quic has port %d.\n", r.quic)
	}
	b.WriteString(r.webAdvice())
	if r.ws == 0 {
		return b.String()
	}
	fmt.Fprintf(&b, reverseProxy, r.wss, r.webPath, r.ws)
	if firstName(r.Hosts) == "" && (r.id.isInvented || r.Cover != "") {
		b.WriteString("Clients check that site's certificate. Unless it is for an IP address, put the site's\n" +
			"name in the config's Via lines for #site and #site-https, and print the link again.\n")
	}
	return b.String()
}

const reverseProxy = `
TCP port 443 is taken, so wss has port %[1]d. To pass networks that allow only 443,
make the web server there a reverse proxy for the relay. For nginx, in the server block:

    location ^~ %[2]s {
        proxy_pass http://127.0.0.1:%[3]d;
        proxy_http_version 1.1;
        proxy_set_header Upgrade $http_upgrade;
        proxy_set_header Connection upgrade;
        proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for;
        proxy_read_timeout 1h;
        access_log off;
    }

For Caddy, in the site block:

    handle %[2]s* {
        reverse_proxy 127.0.0.1:%[3]d
    }

Caddy runs a top-level try_files or redir first, so move any catch-all one into a handle.

`
