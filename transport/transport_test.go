package transport_test

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/wgmux/wgmux/transport"
)

func TestMTU(t *testing.T) {
	for _, c := range []struct {
		address                 string
		overhead, pathMTU, want int
	}{
		{"192.0.2.1:1", 0, 1500, 1420},
		{"[2001:db8::1]:1", 0, 1500, 1420},
		{"192.0.2.1:1", 20, 1500, 1420},
		{"[2001:db8::1]:1", 1, 1500, 1408},
		{"example.com:1", 1, 1500, 1408},
		{"example.com:1", 1, 0, 1408},
		{"192.0.2.1:1", 55, 1500, 1376}, // Shadowsocks
		{"192.0.2.1:1", 0, 1492, 1420},
		{"[2001:db8::1]:1", 0, 1492, 1408},
		{"[2001:db8::1]:1", 0, 1280, 1200},
		{"[2001:db8::1]:1", 0, 9000, 8912},
	} {
		if got := (transport.Candidate{Address: c.address, Overhead: c.overhead}).MTU(c.pathMTU); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}

func TestSecretIsNeverPrinted(t *testing.T) {
	secret := transport.Secret([]byte(strings.Repeat("A", 32)))
	var out strings.Builder
	fmt.Fprintf(&out, "%v %+v %#v %x %s %d", secret, struct{ S transport.Secret }{secret}, secret, secret, secret, secret)
	slog.New(slog.NewJSONHandler(&out, nil)).Info("", "secret", secret)
	slog.New(slog.NewJSONHandler(&out, nil)).Info("", "options", struct{ S []transport.Secret }{[]transport.Secret{secret}})
	for _, form := range []string{"AAAA", "4141", "65 65", "65,65", "0x41"} {
		if strings.Contains(out.String(), form) {
			t.Errorf("found %q in %s", form, &out)
		}
	}
	if _, err := transport.ParseSecret(transport.Key{}.String()); err == nil {
		t.Error("a secret of zeros, which means none, was accepted")
	}
}

func TestKeyIsTextInJSON(t *testing.T) {
	var key transport.Key
	text := `"` + transport.Key{1}.String() + `"`
	if err := json.Unmarshal([]byte(text), &key); err != nil || key != (transport.Key{1}) {
		t.Fatalf("got %v, %v", key, err)
	}
	if written, err := json.Marshal(key); err != nil || string(written) != text {
		t.Errorf("got %s, %v", written, err)
	}
}

func FuzzParseKey(f *testing.F) {
	f.Add(transport.Key{1}.String() + "\r\n")
	f.Add(transport.Key{1}.String()[1:])
	f.Fuzz(func(t *testing.T, s string) {
		key, err := transport.ParseKey(s)
		if err == nil && key.String() != strings.Join(strings.Fields(s), "") {
			t.Errorf("%q was read as %v", s, key)
		}
	})
}
