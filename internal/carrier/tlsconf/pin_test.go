package tlsconf

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
)

func FuzzPinForms(f *testing.F) {
	f.Add([]byte{0xff, 0xff, 0xff}) // base64 starts with slashes
	f.Add([]byte{0xfb, 0xef, 0xbe}) // or with plus signs
	f.Add([]byte{})
	f.Fuzz(func(t *testing.T, seed []byte) {
		var want Pin
		copy(want[:], seed)
		standard := base64.StdEncoding.EncodeToString(want[:])
		for _, form := range []string{
			want.String(), strings.ReplaceAll(fmt.Sprintf("% X", want[:]), " ", ":"),
			standard, strings.ReplaceAll(standard, "+", " "), base64.RawURLEncoding.EncodeToString(want[:]),
		} {
			for _, prefix := range []string{"", "sha256:", "SHA256:", "sha256/", "sha256//"} {
				if got, err := parsePin(prefix + form); err != nil || got != want {
					t.Errorf("%q: got %v, %v", prefix+form, got, err)
				}
			}
		}
	})
}

func FuzzParsePin(f *testing.F) {
	for _, s := range []string{"", "sha256:", "sha256/", "abcd", strings.Repeat("a", 63), strings.Repeat("a", 64), strings.Repeat("A", 43) + "="} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		pin, err := parsePin(s)
		if err != nil {
			return
		}
		if again, err := parsePin(pin.String()); len(s) < 43 || err != nil || again != pin {
			t.Errorf("%q gave %v, which reads back as %v, %v", s, pin, again, err)
		}
	})
}
