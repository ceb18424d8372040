package config

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"

	"github.com/wgmux/wgmux/internal/carrier/hello"
	"github.com/wgmux/wgmux/internal/edition"
)

const helloKey = "hello="

// CutHello takes hello= out of a URL whose scheme has it, and returns its value, still escaped.
func CutHello(raw string) (rest, profile string) {
	head, _, _ := strings.Cut(raw, "#")
	base, query, _ := strings.Cut(head, "?")
	pairs := strings.Split(query, "&")
	i := slices.IndexFunc(pairs, func(pair string) bool { return strings.HasPrefix(pair, helloKey) })
	if i < 0 || !takesHello(raw) {
		return raw, ""
	}
	profile = pairs[i][len(helloKey):]
	if len(pairs) > 1 {
		base += "?" + strings.Join(slices.Delete(pairs, i, i+1), "&")
	}
	return base + raw[len(head):], profile
}

func takesHello(raw string) bool {
	scheme, _, _ := strings.Cut(raw, "://")
	return slices.Contains(schemes[scheme].client, "hello")
}

// SuggestHello adds a link's hello= to a URL. As release 1 does, it passes over
// one that this build cannot use, such as a later browser's name.
func SuggestHello(raw, profile string) string {
	unusable := profile == "" || hello.IsFile(profile) || strings.ContainsAny(profile, "&#")
	if unusable || edition.Small || !takesHello(raw) {
		return raw
	}
	return withHello(raw, profile)
}

func withHello(raw, profile string) string {
	head, _, _ := strings.Cut(raw, "#")
	separator := "?"
	if strings.Contains(head, "?") {
		separator = "&"
	}
	return head + separator + helloKey + profile + raw[len(head):]
}

// InlineHellos returns the URLs with each captured hello in place of its file's name.
func InlineHellos(urls []string) ([]string, error) {
	urls = slices.Clone(urls)
	for i, raw := range urls {
		rest, escaped := CutHello(raw)
		profile, err := url.PathUnescape(escaped)
		if err == nil {
			profile, err = hello.Inline(profile)
		}
		if err != nil {
			return nil, numbered(urls, i, err)
		}
		if profile != "" {
			urls[i] = withHello(rest, profile)
		}
	}
	return urls, nil
}

// takeCover returns a listener's cover= as "host:port", or "" for none.
func (l *location) takeCover() (string, error) {
	cover := l.take("cover")
	if cover == "" {
		return "", nil
	}
	host, port, err := SplitAddress(cover, "443")
	if err == nil && host == "" {
		err = errors.New("the host is missing")
	}
	if err != nil {
		return "", fmt.Errorf("cover: %w", err)
	}
	return net.JoinHostPort(host, port), nil
}
