package config

import (
	"encoding/base64"
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/wgmux/wgmux/transport"
)

var goodURLs = map[string]string{
	"udp://192.0.2.1:4000":                  "udp://192.0.2.1:4000  / map[] ",
	"\tLWO2://Example.com:04000/\r\n":       "lwo2://Example.com:4000  / map[] ",
	"veil://:4000":                          "veil://:4000  / map[] ",
	"tcp://[fe80::1%25eth0]:1#my%20name":    "tcp://[fe80::1%eth0]:1  / map[] my name",
	"wss://[2001:db8::1]":                   "wss://[2001:db8::1]:443  / map[] ",
	"ws://a/b@c/d?token=e+f/g==&&host=h#i?": "ws://a:80  /b@c/d map[host:[h] token:[e+f/g==]] i?",
	"ss://m:p/@:%23@a:1/?target=b:2":        "ss://a:1 m:p/@:# / map[target:[b:2]] ",
	"wasm://a:1?module=m&x=1&x=2&y":         "wasm://a:1  / map[module:[m] x:[1 2] y:[]] ",
}

func TestParseURL(t *testing.T) {
	for raw, want := range goodURLs {
		if strings.HasPrefix(raw, "wasm:") && !HasScheme("wasm") {
			continue
		}
		l, err := parseURL(raw)
		if err != nil {
			t.Errorf("%q: %v", raw, err)
		} else if got := fmt.Sprintf("%v %s %s %v %s", l, l.user, l.path, l.params, l.name); got != want {
			t.Errorf("%q\n got %q\nwant %q", raw, got, want)
		}
	}
	for raw, want := range map[string]string{
		"":                     "not a URL",
		"ftp://a":              `unknown scheme "ftp"`,
		"udp://a":              "the port is missing",
		"udp://a:":             "the port must be",
		"udp://a:+1":           "the port must be",
		"udp://a:65536":        "the port must be",
		"udp://2001:db8::1:1":  "in brackets",
		"udp://192.0.2:1":      "the host must be",
		"udp://bücher.test:1":  "xn--",
		"udp://[::1%25a%0A]:1": "the host must be",
		"udp://a:1#%0A":        "control character",
		"udp://a:1?x=%z":       "two hex digits",
		"ss://a:1":             "METHOD:PASSWORD",
	} {
		if _, err := parseURL(raw); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", raw, err, want)
		}
	}
}

func TestShadowsocksUser(t *testing.T) {
	const password = "a:b>>>???~~" // its base64 has +, / and padding
	user := []byte("AES-128-GCM:" + password)
	for _, form := range []string{
		"aes-128-gcm:" + url.QueryEscape(password),
		base64.RawURLEncoding.EncodeToString(user),
		base64.URLEncoding.EncodeToString(user),
		base64.StdEncoding.EncodeToString(user),
		url.QueryEscape(base64.StdEncoding.EncodeToString(user)),
	} {
		l, err := parseURL("ss://" + form + "@192.0.2.1:8388/#tag")
		if err != nil {
			t.Fatalf("%s: %v", form, err)
		}
		if c, err := shadowsocks(l); err != nil || c.Method != "aes-128-gcm" || c.Password != password {
			t.Errorf("%s: got %+v, %v", form, c, err)
		}
	}
	// Its start decodes well, but to half a password.
	if c, err := shadowsocks(&location{user: base64.RawURLEncoding.EncodeToString(user)[:20] + "*AAA"}); err == nil {
		t.Errorf("broken base64 gave %+v", c)
	}
}

func TestCandidateNames(t *testing.T) {
	env := Env{ClientKeys: []transport.Key{{1}}, ServerKey: transport.Key{2}}
	all, err := env.Candidates([]string{"ss://aes-128-gcm:p@a:1", "ss://aes-256-gcm:q@a:1?control=off", "ws://a/p?token=t&dev=eth1", "lwo1://a:1#home"})
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, c := range all {
		got = append(got, fmt.Sprintf("%s,%s,%t", c.Name, c.Device, c.NoControl))
	}
	if want := "[ss://a:1,,false ss://a:1#2,,true ws://a:80?dev=eth1,eth1,false home,,false]"; fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

// FuzzParseURL checks that what is shown of a URL is one line, and names the
// same address.
func FuzzParseURL(f *testing.F) {
	for raw := range goodURLs {
		f.Add(raw)
	}
	f.Add("veil://[::1]:7-9")
	f.Add("ss://YWVzLTEyOC1nY206cA==@a:1")
	f.Fuzz(func(t *testing.T, raw string) {
		l, err := parseURL(raw)
		if err != nil {
			if len(err.Error()) > 200 || strings.Contains(err.Error(), "\n") {
				t.Errorf("the error quotes too much: %v", err)
			}
			return
		}
		_, _ = shadowsocks(l) // must not panic
		if strings.Contains(l.String()+l.name, "\n") {
			t.Errorf("%q is not one line", l)
		}
		if host, ports, err := splitPorts(l.authority(), ""); err != nil || host != l.host || ports != l.ports {
			t.Errorf("%v reads back as %q, %v, %v", l, host, ports, err)
		}
	})
}
