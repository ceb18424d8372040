package web

import (
	"net/http"
	"net/netip"
	"slices"
	"strings"
)

// maxForwarders is enough for a reverse proxy with a CDN in front of it.
const maxForwarders = 2

// ForwardedFor returns the addresses from which proxies claim to have passed r
// on, the nearest first. Anyone can make such a claim.
func ForwardedFor(r *http.Request) (addrs []netip.Addr) {
	claims := strings.Split(strings.Join(r.Header["X-Forwarded-For"], ","), ",")
	for _, claim := range slices.Backward(claims) {
		addr, err := netip.ParseAddr(strings.TrimSpace(claim))
		if err != nil || len(addrs) == maxForwarders {
			break
		}
		addrs = append(addrs, addr)
	}
	return addrs
}
