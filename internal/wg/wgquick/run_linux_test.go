package wgquick

import (
	"strings"
	"testing"
)

func TestHints(t *testing.T) {
	for output, want := range map[string]string{
		`sysctl: permission denied on key "net.ipv4.conf.all.src_valid_mark"`:                       "128.0.0.0/1",
		`sysctl: setting key "net.ipv4.conf.all.src_valid_mark": Read-only file system`:             "128.0.0.0/1",
		"[#] ip -4 route add 192.168.1.0/24 dev wg0\nRTNETLINK answers: File exists":                "has such a route",
		"[#] sysctl -q net.ipv4.conf.all.src_valid_mark=1\nwg-quick: resolvconf: command not found": "install openresolv",
		"[#] sysctl -q net.ipv4.conf.all.src_valid_mark=1\n[#] (PostUp hook 1)":                     "",
	} {
		if got := hint(output); !strings.Contains(got, want) || (want == "" && got != "") {
			t.Errorf("%q: got %q, want %q", output, got, want)
		}
	}
}
