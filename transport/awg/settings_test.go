package awg

import (
	"fmt"
	"strings"
	"testing"

	"github.com/wgmux/wgmux/internal/testkit/testenv"
	"github.com/wgmux/wgmux/transport/transporttest"
)

func printed(o Options) string {
	var pairs []string
	for key, value := range o.All() {
		pairs = append(pairs, key+"="+value)
	}
	return strings.Join(pairs, ";")
}

func TestSettings(t *testing.T) {
	const stock = "Jc=0;Jmin=0;Jmax=0;S1=0;S2=0;H1=1;H2=2;H3=3;H4=4"
	for text, want := range map[string]string{
		version1:                                           version1,
		"I2=;S3=0;H1=0;RandomTrailers=OFF":                 stock,
		"h4= 7 - 9 ;random_trailers=1":                     strings.Replace(stock, "H4=4", "H4=7-9", 1) + ";RandomTrailers=on",
		"i3=\"<b C7> x\n[Peer]#<r\t2><ds>":                 stock + ";I3=<b 0xc7><r 2>",
		"header_protection_key=" + strings.Repeat("0", 64): stock,
	} {
		if o, err := parse(text); err != nil || printed(o) != want {
			t.Errorf("%q: got %s, %v", text, printed(o), err)
		}
	}
}

func TestBadSettings(t *testing.T) {
	const key = "HeaderProtectionKey=HUSHHUSHHUSHHUSHHUSHHUSHHUSHHUSHHUSHHUSHAAA="
	for text, want := range map[string]string{
		"HUSH=1":                   "unknown key",
		"Jc=257":                   "Jc: want a number from 0 to 256",
		"Jc=-1":                    "Jc: want",
		"Jmax=65535":               "Jmax: want a number from 0 to 1700",
		"Jc=1;Jmin=9;Jmax=8":       "Jmin is the larger",
		"S1=1553":                  "S1: want a number from 0 to 1552",
		"S4=161":                   "S4: want a number from 0 to 160",
		"H1=2":                     "H1 and H2 overlap",
		"H3=10-20;H4=20-30":        "H3 and H4 overlap",
		"H1=9-8":                   "H1: want",
		"H1=4294967296":            "H1: want",
		"I1=<r 2><HUSH>":           "I1: tag 2: want <b",
		"I1=<b 0xHUSH>":            "I1: tag 1: want pairs of hex digits",
		"I1=<b 0xabc>":             "I1: tag 1: want pairs of hex digits",
		"I5=<r -1>":                "I5: tag 1: want a number",
		"I2=<r 8":                  "I2: tag 1 has no >",
		"I1=<r 1000><rd 701>":      "more than 1700 bytes",
		"RandomTrailers=HUSH":      "want on or off",
		key[:len(key)-2]:           "HeaderProtectionKey: not a key",
		version2 + ";S3=11;" + key: "S3 must be 12 or more",
	} {
		if _, err := parse(text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "HUSH") {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
	for _, o := range []Options{{Jc: -1}, {Jmin: -1}, {Jmax: 1701}, {S: [4]int{-1}}, {H: [4]Range{{9, 8}}}, {I: [5]string{"<"}}} {
		if _, err := Candidate("127.0.0.1:1", o, serverKey, clientKey); err == nil {
			t.Errorf("took %v", o)
		}
	}
}

func TestPrintingHidesTheKey(t *testing.T) {
	o := testenv.Must(parse(version3))
	if text := fmt.Sprintf("%+v", o); !strings.Contains(text, "HeaderProtectionKey:(secret)") {
		t.Error(text)
	}
}

// What is taken prints as lines of a config, reads back the same, and sends within bounds.
func FuzzSet(f *testing.F) {
	initiation := transporttest.Initiation(1, serverKey)
	f.Add(version3)
	f.Add("I1=<c><dz 3><rc 1> <d>;Jc=3;H1=0-1")
	f.Fuzz(func(t *testing.T, text string) {
		o, err := parse(text)
		if err != nil {
			return
		}
		text = printed(o)
		again, err := parse(text)
		if err != nil || printed(again) != text || strings.ContainsAny(text, "\r\n#") {
			t.Fatalf("%q reads back as %q, %v", text, printed(again), err)
		}
		client, server := ends(t, o, serverKey, clientKey)
		sent := apply(client.Encode, initiation)
		for _, datagram := range sent {
			if len(datagram) == 0 || len(datagram) > maxDatagram {
				t.Errorf("a datagram of %d bytes", len(datagram))
			}
		}
		if got := apply(server.Decode, sent[len(sent)-1]); len(got) != 1 || string(got[0]) != string(initiation) {
			t.Errorf("the initiation came out as %x", got)
		}
	})
}
