package link

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"testing"

	"github.com/wgmux/wgmux/internal/edition"
)

// firstReleaseVia returns the URLs that release 1 finds in a link.
func firstReleaseVia(t *testing.T, text string) (via []string) {
	b, err := alphabet.DecodeString(text[len(prefix):])
	if err != nil {
		t.Fatal(err)
	}
	for len(b) > crc32.Size {
		end := 3 + int(binary.BigEndian.Uint16(b[1:]))
		if b[0] == kindVia {
			via = append(via, string(b[3:end]))
		}
		b = b[end:]
	}
	return via
}

func roundTrip(t *testing.T, l Link) (text string) {
	text, err := l.Encode()
	if err != nil {
		t.Fatal(err)
	}
	if got, err := Parse(text); err != nil || !slices.Equal(got.Via, l.Via) {
		t.Errorf("got %q, %v", got.Via, err)
	}
	return text
}

func TestTheFirstReleaseSeesNoMoreURLsThanItTakes(t *testing.T) {
	via := []string{"https://a.test/p", "http://a.test/p"}
	for port := range 20 {
		via = append(via, fmt.Sprint("veil://a.test:", port+1))
	}
	if got := firstReleaseVia(t, roundTrip(t, Link{Via: via})); !slices.Equal(got, via[2:18]) {
		t.Errorf("it sees %q", got)
	}
}

func TestAHelloTravelsWhereTheFirstReleaseSkipsIt(t *testing.T) {
	capture := "hello=captured:" + strings.Repeat("a", 500)
	via := []string{"wss://a.test/p?hello=firefox#one", "wss://a.test/p?sni=b.test&" + capture, "veil://a.test:1", "wss://c.test:4-9?" + capture + "#two"}
	text, err := Link{Via: via}.Encode()
	if err != nil || len(text) > 1100 {
		t.Fatalf("the link has %d characters, %v", len(text), err)
	}
	bare := []string{"wss://a.test/p#one", "wss://a.test/p?sni=b.test", "veil://a.test:1", "wss://c.test:4#two"}
	if got := firstReleaseVia(t, text); !slices.Equal(got, bare) {
		t.Errorf("it sees %q", got)
	}
	if edition.Small {
		via = slices.Replace(bare, 3, 4, "wss://c.test:4-9#two")
	}
	if got, err := Parse(text); err != nil || !slices.Equal(got.Via, via) {
		t.Errorf("got %q, %v", got.Via, err)
	}
}

func TestALinksHelloNamesNoFile(t *testing.T) {
	field := func(kind byte, value string) []byte { return append([]byte{kind, 0, byte(len(value))}, value...) }
	const url = "wss://a.test"
	for _, profile := range []string{"/etc/passwd", "opera", "captured:&ca=x", ""} {
		got, err := Parse(seal(append(field(kindVia, url), field(kindHello, profile)...)))
		if err != nil || got.Via[0] != url {
			t.Errorf("%q: got %q, %v", profile, got.Via, err)
		}
	}
	for _, query := range []string{"?hello=/etc/passwd", "?hello=go&hello=/etc/passwd"} {
		if _, err := Parse(seal(field(kindVia, url+query))); err == nil {
			t.Errorf("took %s", query)
		}
	}
}

func TestTheFirstReleaseSeesARangesFirstPort(t *testing.T) {
	via := []string{"veil://a.test:10-20#a%20b", "wss://[::1]:7-8/p/q?pin=a+b", "ss://m:p:1-2@a.test:1-2", "wss://a.test/x:443-444"}
	want := []string{"veil://a.test:10#a%20b", "wss://[::1]:7/p%2Fq?pin=a%2Bb", "ss://m%3Ap%3A1-2@a.test:1", via[3]}
	if got := firstReleaseVia(t, roundTrip(t, Link{Via: via})); !slices.Equal(got, want) {
		t.Errorf("it sees %q", got)
	}
}
