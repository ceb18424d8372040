package wgconf

import (
	"fmt"
	"testing"

	"github.com/wgmux/wgmux/internal/wg/ini"
)

func TestWhatHooksSet(t *testing.T) {
	for lines, want := range map[string]string{
		"FwMark = 5\nListenPort = 6\nDNS = 10.0.0.1, example.com":                   "5 6 [10.0.0.1] false",
		"FwMark = 5\nPostUp = wg set %i fwmark 0x10 listen-port 7":                  "16 7 [] false",
		"PostUp = wg set %i private-key /k; ip rule add fwmark 9 table 9":           "0 0 [] false",
		"PreDown = wg set %i fwmark 9; nft flush ruleset":                           "0 0 [] false",
		"PostUp = resolvectl dns %i 10.0.0.1 fd00::1; ping 10.0.0.9":                "0 0 [10.0.0.1 fd00::1] false",
		`PostUp = printf 'nameserver 1.2.3.4\n' >/etc/resolv.conf`:                  "0 0 [1.2.3.4] false",
		"PostUp = iptables -I OUTPUT -m mark ! --mark $(wg show %i fwmark) -j DROP": "0 0 [] true",
	} {
		source, err := ini.Parse("wg0.conf", []byte("[Interface]\n"+lines))
		if err != nil {
			t.Fatal(err)
		}
		c, err := parse("wg0.conf", source)
		if err != nil {
			t.Fatal(err)
		}
		f := &File{c, source}
		if got := fmt.Sprint(f.FinalMark(), f.FinalPort(), f.Resolvers(), f.SetsFirewall()); got != want {
			t.Errorf("%q: got %s, want %s", lines, got, want)
		}
	}
}
