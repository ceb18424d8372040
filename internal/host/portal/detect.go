// Package portal recognises a captive portal, and lets one browser log in to it
// while everything else stays behind the kill switch.
package portal

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"
)

const (
	detectTimeout = 5 * time.Second
	maxReply      = 16 << 10 // for the header, and for the body
	maxURL        = 1024
)

// A Dialer connects outside the tunnel, as [net.Dialer.DialContext] does.
type Dialer func(ctx context.Context, network, address string) (net.Conn, error)

// sendsOn finds the address in a page that redirects by a meta tag or a script.
var sendsOn = regexp.MustCompile(`(?i)(?:refresh[^>]*url\s*=|location(?:\.href)?\s*=|location\.replace\()\s*["']?(https?://[^"'\s>]+)`)

// Detect asks for a page of host in plain HTTP, and returns the login page if a
// portal answers in its place. Give a host that the network has seen already,
// so that no third party is needed.
func Detect(ctx context.Context, dial Dialer, host string) (page string, found bool) {
	ctx, cancel := context.WithTimeout(ctx, detectTimeout)
	defer cancel()
	if strings.Contains(host, ":") {
		host = "[" + host + "]"
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+host+"/", nil)
	if err != nil {
		return "", false
	}
	request.Header.Set("User-Agent", "") // Go's own would stand out
	once := http.Transport{DialContext: dial, DisableKeepAlives: true, MaxResponseHeaderBytes: maxReply}
	response, err := once.RoundTrip(request)
	if err != nil {
		return "", false
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxReply)) // a part may do
	target := response.Header.Get("Location")
	if match := sendsOn.FindSubmatch(body); match != nil && target == "" {
		target = string(match[1])
	}
	elsewhere := leadsElsewhere(request.URL, target)
	switch response.StatusCode {
	case http.StatusNetworkAuthenticationRequired:
		if !elsewhere {
			target = request.URL.String()
		}
		return target, true
	case http.StatusOK, http.StatusFound, http.StatusSeeOther, http.StatusTemporaryRedirect:
		if elsewhere { // a web server's own move to its name is a permanent one
			return target, true
		}
	}
	return "", false
}

// leadsElsewhere also wants an address that is fit for a terminal.
func leadsElsewhere(from *url.URL, target string) bool {
	to, err := url.Parse(target)
	printable := !strings.ContainsFunc(target, func(r rune) bool { return r <= ' ' || r > '~' })
	if err != nil || !printable || len(target) > maxURL {
		return false
	}
	return (to.Scheme == "http" || to.Scheme == "https") && to.Host != "" && to.Hostname() != from.Hostname()
}
