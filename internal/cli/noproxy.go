//go:build !small

package cli

import (
	"net/url"

	"golang.org/x/net/http/httpproxy"
)

// notExcluded is false for loopback, and for what NO_PROXY names.
func notExcluded(address string) bool {
	config := httpproxy.FromEnvironment()
	config.HTTPSProxy = "proxy" // the real one may be more than the library can parse
	via, _ := config.ProxyFunc()(&url.URL{Scheme: "https", Host: address})
	return via != nil
}
