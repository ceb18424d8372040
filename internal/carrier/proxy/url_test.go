package proxy

import (
	"fmt"
	"net"
	"strings"
	"testing"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]*Proxy{
		"http://proxy.test:3128/":           {address: "proxy.test:3128"},
		"proxy.test:3128\r\n":               {address: "proxy.test:3128"},
		"HTTP://proxy.test":                 {address: "proxy.test:80"},
		"socks5h://[2001:db8::1]":           {socks: true, address: "[2001:db8::1]:1080"},
		"socks5://me@192.0.2.1:9050":        {socks: true, address: "192.0.2.1:9050", user: "me"},
		"http://me%40corp:a%25b@p.test:1":   {address: "p.test:1", user: "me@corp", password: "a%b"},
		`http://CORP\me:a@b/c#d?:@p.test:1`: {address: "p.test:1", user: `CORP\me`, password: "a@b/c#d?:"},
	} {
		got, err := Parse(text)
		if err != nil || *got != *want {
			t.Errorf("%q: got %#v, %v", text, got, err)
		}
	}
}

func TestParseNamesTheMistakeAndQuotesNothing(t *testing.T) {
	for text, want := range map[string]string{
		"https://me:hush@p.test":       "TLS to a proxy",
		"socks4://me:hush@p.test":      "the scheme",
		"hush://p.test":                "the scheme",
		"http://me:hush%@p.test":       "%25",
		"http://:hush@p.test":          "name is missing",
		"http://a%3Ab:hush@p.test":     "colon",
		"http://me:hush":               "HOST:PORT",
		"http://me:hush@":              "HOST:PORT",
		"p.test:3128:me:hush":          "HOST:PORT",
		"http://2001:db8::1":           "brackets",
		"http://me:hush@p.test:70000":  "1 to 65535",
		"http://me:hush@p.test/my.pac": "PAC",
		"socks5://me:" + strings.Repeat("hush", 64) + "@p.test": "255 bytes",
	} {
		_, err := Parse(text)
		if got := fmt.Sprint(err); !strings.Contains(got, want) || strings.Contains(got, "hush") {
			t.Errorf("%q: got %s, want %q", text, got, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("socks5://me:p%40ss@[2001:db8::1]:1080/")
	f.Add("proxy.test")
	f.Add("]")
	f.Fuzz(func(t *testing.T, text string) {
		p, err := Parse(text)
		if err != nil {
			return
		}
		if _, _, err := net.SplitHostPort(p.Address()); err != nil || strings.Contains(p.String(), "@") {
			t.Errorf("%q gives %v: %v", text, p, err)
		}
	})
}
