package routemsg

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/wgmux/wgmux/internal/testkit/testenv"
)

// message lays one out as the kernel's rt_msg2 does. The addresses are in hex, with their padding.
func message(kind, index byte, flags, present uint32, addresses ...string) []byte {
	m := make([]byte, 92)
	m[2] = 5
	m[3] = kind
	m[4] = index
	order.PutUint32(m[8:], flags)
	order.PutUint32(m[12:], present)
	m = append(m, testenv.Must(hex.DecodeString(strings.ReplaceAll(strings.Join(addresses, ""), " ", "")))...)
	order.PutUint16(m, uint16(len(m)))
	return m
}

const (
	any4    = "10020000 00000000 00000000 00000000"
	router4 = "10020000 c0a80101 00000000 00000000"
	any6    = "1c1e0000 00000000 00000000 00000000 00000000 00000000 00000000"
	router6 = "1c1e0000 00000000 fe800004 00000000 00000000 00000001 00000000"
	onLink  = "14120400 06000000 00000000 00000000 00000000"
	noMask  = "00000000"
)

var table = []struct {
	message []byte
	want    string // empty if it is left out
}{
	{message(4, 4, 0x40010803, 0x27, any4, router4, noMask, router4), "{0.0.0.0/0 192.168.1.1 4 false}"},
	{message(4, 5, 0x41010803, 0x07, any4, router4, noMask), "{0.0.0.0/0 192.168.1.1 5 true}"},
	{message(4, 9, 0x10801, 0x07, any4, onLink, "05ffffff 80000000"), "{0.0.0.0/1 invalid IP 9 false}"},
	{message(4, 4, 0x901, 0x27, "10020000 c0a80100 00000000 00000000", onLink, "07ffffff ffffff00", router4), "{192.168.1.0/24 invalid IP 4 false}"},
	{message(4, 4, 0x807, 0x03, "10020000 c6336402 00000000 00000000", router4), "{198.51.100.2/32 192.168.1.1 4 false}"},
	{message(4, 4, 0x10003, 0x07, any6, router6, noMask), "{::/0 fe80::1 4 false}"},
	{message(4, 4, 0x101, 0x07, "1c1e0000 00000000 20010db8 00010000 00000000 00000000 00000000", onLink, "10ffffff ffffffff ffffffff ffffffff"), "{2001:db8:1::/64 invalid IP 4 false}"},
	// A link's address of 17 bytes is padded to 20, and bytes beyond a mask's length are no part of it.
	{message(4, 9, 0x801, 0x07, any4, "11120900 01050000 7574756e 33000000 00000000", "05ffffff c0ffffff"), "{0.0.0.0/2 invalid IP 9 false}"},
	{message(4, 4, 0x20405, 0x03, router4, onLink), ""},     // a neighbour
	{message(4, 4, 0x802, 0x07, any4, router4, noMask), ""}, // down
	{message(4, 4, 0x1, 0x01, onLink), ""},
	{message(0xf, 4, 0, 0), ""},
}

func TestRoutes(t *testing.T) {
	var dump []byte
	var want []string
	for _, row := range table {
		dump = append(dump, row.message...)
		if row.want != "" {
			want = append(want, row.want)
		}
	}
	if got := testenv.Must(Routes(dump)); fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("got\n%v, want\n%v", got, want)
	}
}

func TestDamageIsAnError(t *testing.T) {
	whole := table[1].message
	for size := 1; size < len(whole)-3; size++ {
		cut := slices.Clone(whole[:size])
		_, early := Routes(cut)
		cut[0] = byte(size) // now only what is inside is short
		if _, inner := Routes(cut); early == nil || inner == nil {
			t.Errorf("%d bytes gave %v and %v", size, early, inner)
		}
	}
	if _, err := Routes([]byte{4, 0, 6, 4}); err == nil {
		t.Error("an unknown version passed")
	}
}

func TestMayChangePaths(t *testing.T) {
	failed := message(1, 4, 0x803, 0x07, any4, router4, noMask)
	failed[24] = 17
	neighbour := message(1, 4, 0x405, 0x03, router4, onLink)
	newAddress := []byte{20, 0, 5, 0xc, 19: 0}
	for name, c := range map[string]struct {
		data []byte
		want bool
	}{
		"a new route":       {message(1, 4, 0x803, 0x07, any4, router4, noMask), true},
		"a deleted one":     {message(2, 4, 0x802, 0x07, any4, router4, noMask), true},
		"an address, later": {slices.Concat(neighbour, newAddress), true},
		"a link":            {message(0xe, 0, 0, 0), true},
		"nonsense":          {[]byte{0, 0, 5, 1}, true},
		"a neighbour":       {neighbour, false},
		"a cached route":    {message(2, 4, 0x20007, 0x03, router4, router4), false},
		"a failed request":  {failed, false},
		"a question":        {table[0].message, false},
		"a miss":            {message(7, 0, 0, 0x01, router4), false},
	} {
		if got := MayChangePaths(c.data); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func FuzzMessages(f *testing.F) {
	for _, row := range table {
		f.Add(row.message)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		MayChangePaths(data)
		routes, _ := Routes(data)
		for _, r := range routes {
			if !r.To.IsValid() || r.To != r.To.Masked() || len(routes)*headerSize > len(data) {
				t.Errorf("got %v", routes)
			}
		}
	})
}
