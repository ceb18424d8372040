package link

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"
	"testing"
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
