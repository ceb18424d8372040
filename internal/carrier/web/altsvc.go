package web

import (
	"net"
	"net/http"
	"strconv"
)

// AdvertiseHTTP3 has a site say, as others do, that it is also served on the UDP
// port of the same number (RFC 7838). That is the visitor's, since ours may be mapped.
func AdvertiseHTTP3(site http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, port, _ := net.SplitHostPort(r.Host)
		if _, err := strconv.ParseUint(port, 10, 16); err != nil {
			port = "443"
		}
		w.Header().Set("Alt-Svc", `h3=":`+port+`"; ma=86400`)
		site.ServeHTTP(w, r)
	})
}
