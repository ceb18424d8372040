package config

import (
	"strings"
	"testing"

	"github.com/wgmux/wgmux/internal/testkit/testenv"
	"github.com/wgmux/wgmux/transport"
)

const (
	amneziaSettings = "?jc=4&jmin=40&jmax=90&s1=37&s2=118&s3=21&s4=14&h1=100-200&h2=2&h3=3&h4=4&i1=%3Cb%200xc7%3E%3Cr%208%3E"
	headerKey       = "&headerprotectionkey=HUSH+HUSH/USHHUSHHUSHHUSHHUSHHUSHHUSHHUSAAA="
)

func TestAmneziaURL(t *testing.T) {
	const url = "awg://[2001:db8::1]:4000" + amneziaSettings + headerKey + "&randomtrailers=on"
	loose := strings.NewReplacer("jc", "Jc", "%3C", "<", "headerprotectionkey", "header_protection_key").Replace(url) + "&control=off#name"
	if a, err := ParseAmnezia(loose); err != nil || a.URL() != url {
		t.Errorf("got %s, %v", a.URL(), err)
	}
	env := Env{ClientKeys: []transport.Key{{1}}, ServerKey: transport.Key{2}}
	all, err := env.Candidates([]string{url + "&priority=1"})
	if err != nil || all[0].Name != "awg://[2001:db8::1]:4000" || all[0].MTU(0) != 1392 {
		t.Errorf("got %+v, %v", all, err)
	}
	for query, want := range map[string]string{
		"":                   "needs the server's AmneziaWG settings",
		"?s5=1":              `parameter "s5": unknown key`,
		"?" + headerKey[21:]: "parameter: unknown key",
		"?s1=1&S1=2":         "given twice",
		"?I2=c700":           `parameter "I2" has no tag`,
		"?s1=HUSH":           "S1: want a number",
		"?s1=1" + headerKey:  "S1 must be 12 or more",
	} {
		_, err := env.Candidates([]string{"awg://a:1" + query})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(strings.ToUpper(err.Error()), "HUSH") {
			t.Errorf("%q: got %v, want %q", query, err, want)
		}
	}
}

func TestAmneziaListenerNeedsKeysOnlyForItsOwnWords(t *testing.T) {
	env := Env{ServerKey: transport.Key{2}}
	url := "awg://" + testenv.Must(testenv.FreeAddress())
	if _, err := env.Listen(url + "?h1=100"); err == nil || !strings.Contains(err.Error(), "the clients' public keys") {
		t.Errorf("got %v", err)
	}
	testenv.Must(env.Listen(url + "?s1=20&h4=100")).Close()
}

func TestAmneziaOffer(t *testing.T) {
	listens := []string{"awg://:4000" + amneziaSettings, "awg://:4001?jc=4"}
	for offer, want := range map[string]string{
		"awg://:4000" + strings.Replace(amneziaSettings, "jc=4", "jc=9", 1):   "",
		"awg://:4000" + strings.Replace(amneziaSettings, "s1=37", "s1=38", 1): "no --listen serves",
		"awg://:4000" + amneziaSettings + "&dev=eth0":                         "cannot be offered",
		"awg://:4001?jc=4": "bare WireGuard",
	} {
		_, err := ParseOwnOffer(offer, listens)
		if (err == nil) != (want == "") || (err != nil && !strings.Contains(err.Error(), want)) {
			t.Errorf("%s: got %v, want %q", offer, err, want)
		}
	}
}

func FuzzParseAmnezia(f *testing.F) {
	f.Add("awg://a:1" + amneziaSettings + headerKey)
	f.Fuzz(func(t *testing.T, url string) {
		a, err := ParseAmnezia(url)
		if err != nil {
			return
		}
		if again, err := ParseAmnezia(a.URL()); err != nil || again.URL() != a.URL() {
			t.Errorf("%q reads back as %q, %v", a.URL(), again.URL(), err)
		}
	})
}
