package nftables

import (
	"strings"
	"testing"
)

func TestBadOptionsAreNamed(t *testing.T) {
	for o, want := range map[Options]string{
		{Mark: 1}:                             "name of the tunnel",
		{Tunnel: "wg0"}:                       "FwMark",
		{Tunnel: "wg 0", Mark: 1}:             "not an interface name",
		{Tunnel: "wg0\x00", Mark: 1}:          "not an interface name",
		{Tunnel: "sixteen-letters0", Mark: 1}: "not an interface name",
	} {
		if _, err := Open(o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", o, err, want)
		}
	}
	if _, err := RestoreMark(0); err == nil {
		t.Error("restored no mark")
	}
}
