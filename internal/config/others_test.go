package config

import (
	"encoding/base64"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/wgmux/wgmux/transport"
)

func TestShadowsocksLinksOfOthers(t *testing.T) {
	wrap := func(plain string) string { return "ss://" + base64.StdEncoding.EncodeToString([]byte(plain)) }
	for raw, want := range map[string]string{
		wrap("aes-256-gcm:p@/?#%41:x@192.0.2.1:8388") + "#tag":     "aes-256-gcm p@/?#%41:x 192.0.2.1:8388 ",
		wrap("aes-256-gcm:p@[2001:db8::1]:1\n") + "/?target=a:2":   "aes-256-gcm p [2001:db8::1]:1 a:2",
		strings.ReplaceAll(wrap("aes-256-gcm:p@a:12"), "=", "%3D"): "aes-256-gcm p a:12 ",
	} {
		l, err := parseURL(raw)
		if err != nil {
			t.Fatalf("%s: %v", raw, err)
		}
		o, err := shadowsocks(l)
		if got := strings.Join([]string{o.Method, o.Password, l.address(), o.Target}, " "); got != want || err != nil {
			t.Errorf("%s: got %q, %v", raw, got, err)
		}
	}
	for raw, want := range map[string]string{
		"ss://chacha20-poly1305:p@a:1/?outline=1&target=b:2": "<nil> ",
		"ss://AEAD_CHACHA20_POLY1305:p@a:1/?plugin=":         "<nil> ",
		"ss://aes-128-gcm:p@a:1/?outline=1":                  "<nil> ss://a:1: Outline refuses the default target",
		"ss://aes-128-gcm:p@a:1/?traget=b:2":                 `<nil> ss://a:1: ignoring an unknown parameter "traget"`,
		"ss://aes-128-gcm:p@a:1/?plugin=obfs-local":          "ss://a:1: plugin= changes",
		"ss://2022-blake3-aes-256-gcm:p@a:1":                 "ss://a:1: shadowsocks: wgmux does not speak Shadowsocks 2022",
	} {
		var log strings.Builder
		env := Env{Logger: slog.New(slog.NewTextHandler(&log, nil))}
		_, err := env.Candidates([]string{raw})
		_, said, _ := strings.Cut(strings.ReplaceAll(log.String(), `\`, ""), `msg="`)
		if got := fmt.Sprint(err, " ", said); !strings.HasPrefix(got, want) || (want == "<nil> " && said != "") {
			t.Errorf("%s: got %q", raw, got)
		}
	}
}

func TestTemplatesOfMASQUEServers(t *testing.T) {
	if !HasScheme("quic") {
		return
	}
	for raw, want := range map[string]string{
		"quic://a/m/{target_host}/{target_port}/?sni=b":    "/m/{target_host}/{target_port}/",
		"quic://a/m?h={target_host}&sni=b&p={target_port}": "/m?h={target_host}&p={target_port}",
		"quic://a/m{?target_host,target_port}?sni=b":       "/m{?target_host,target_port}",
		"quic://a/m%3Fv=1{&target_host,target_port}?sni=b": "/m?v=1{&target_host,target_port}",
	} {
		l, err := parseURL(raw)
		if err != nil || l.path != want || l.params.Encode() != "sni=b" {
			t.Fatalf("%s: got %#v, %v", raw, l, err)
		}
		c, err := new(Env).candidate(l)
		if mtu := c.MTU(transport.DefaultPathMTU); err != nil || mtu != 1280 {
			t.Errorf("%s: an MTU of %d, %v", raw, mtu, err)
		}
	}
}
