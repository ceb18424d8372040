//go:build !small

package offers

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"aead.dev/minisign"

	"github.com/wgmux/wgmux/internal/config"
	"github.com/wgmux/wgmux/internal/testkit/testenv"
	"github.com/wgmux/wgmux/internal/testkit/wasmtest"
	"github.com/wgmux/wgmux/internal/wasm/modfile"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/wasm"
)

func testEnv(s signer) *config.Env {
	return &config.Env{
		ServerKey: transport.Key{1}, ClientKeys: []transport.Key{{2}}, Secret: transport.Secret{3},
		Modules: wasm.Options{Trust: []wasm.TrustKey{s.trust}, AllowUnsigned: true},
	}
}

// testClient is never started, and dials nothing.
func testClient(s signer) *Client {
	env := testEnv(s)
	via := []string{
		"veil://192.0.2.1:1?dev=eth1", "wss://Relay.example?sni=front.example", "lwo2://192.0.2.9:1?control=off",
	}
	return testenv.Must(NewClient(env, Options{Via: via, Own: testenv.Must(env.Candidates(via)), Hosts: []string{"[2001:db8::1]", "spare.example"}}))
}

func wantError(t *testing.T, what string, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), private) {
		t.Errorf("%s: got %v, want %q and no secret", what, err, want)
	}
}

func TestWhereAnOfferMayLead(t *testing.T) {
	c := testClient(newSigner())
	for url, want := range map[string]string{
		"lwo2://192.0.2.1:7":                             "192.0.2.1:7 eth1",
		"lwo2://:7":                                      "192.0.2.1:7 eth1",
		"lwo2://[::ffff:192.0.2.1]:7":                    "192.0.2.1:7 eth1",
		"tcp://relay.EXAMPLE.:7":                         "Relay.example:7 ",
		"veil://[2001:db8:0::1]:7":                       "[2001:db8::1]:7 eth1",
		"wss://:7/p?sni=front.example":                   "192.0.2.1:7 eth1",
		"wss://:7?host=spare.example:7&token=" + private: "192.0.2.1:7 eth1",
	} {
		s, err := c.screen(offer{Name: "a", URL: url}, nil)
		testenv.Check(t, err)
		if a := testenv.Must(c.build(s, nil, nil)); a.candidate.Address+" "+a.candidate.Device != want {
			t.Errorf("%s leads to %s on %q, want %s", url, a.candidate.Address, a.candidate.Device, want)
		}
	}
	for url, want := range map[string]string{
		"lwo2://192.0.2.2:7":                    "not the relay's",
		"lwo2://192.0.2.9:7":                    "not the relay's", // a third party's
		"lwo2://localhost:7":                    "not the relay's",
		"lwo2://x.relay.example:7":              "not the relay's",
		"lwo2://front.example:7":                "not the relay's",
		"ss://m:relay.example@other.example:7":  "not the relay's",
		"wss://:7?sni=other.example":            "sni= or host=",
		"ws://:7?host=other.example":            "sni= or host=",
		"wss://:7?sni=front.example&sni=b":      "twice",
		"lwo2://[2001:db8::1%25eth0]:7":         "zone",
		"lwo2://:7?dev=eth0":                    "dev= cannot",
		"wasm://:7?%64ev=eth0":                  "dev= cannot",
		"lwo2://:7?control=off":                 "control= cannot",
		"wss://:7/HUSH?ca=/HUSH":                "ca= cannot",
		"quic://:7?target=HUSH:1":               "unknown parameter",
		"wasm://:7?module=/HUSH":                "module= cannot",
		"water://:7?config=/HUSH":               "unknown parameter",
		"water://:7?module=/HUSH":               "module= cannot",
		"udp://:7":                              "bare WireGuard",
		"wasm://:7":                             "names no module",
		"carrier-pigeon://HUSH@relay.example:7": "unknown scheme",
	} {
		_, err := c.screen(offer{Name: "a", URL: url}, nil)
		wantError(t, url, err, want)
	}
	for _, host := range []string{"", "*.example", "a.example:80", "192.0.2.0/24"} {
		_, err := NewClient(&c.env, Options{Hosts: []string{host}})
		wantError(t, host, err, "give an IP address")
	}
}

func TestWhichModulesRun(t *testing.T) {
	s := newSigner()
	code := testenv.Must(os.ReadFile(testenv.Must(wasmtest.Build(t.TempDir(), "github.com/wgmux/wgmux/wasm/modules/reverse"))))
	c := testClient(s)
	good := s.offer("a", "wasm://:7", code, 1)
	with := func(signature string) offer { return offer{"a", good.URL, good.Module, signature} }
	for want, o := range map[string]offer{
		"no well-formed":    with(""),
		"not trusted":       newSigner().offer("a", good.URL, code, 1),
		"was altered":       with(strings.Replace(good.Signature, "version=1", "version=9", 1)),
		"states no version": with(string(minisign.Sign(s.key, code))),
		"match its digest":  s.offer("a", good.URL, []byte("x"), 1),
		"has no use for":    s.offer("a", "lwo2://:7", code, 1),
		"unknown":           s.offer("a", "wasm://:7?HUSH=HUSH", code, 9), // the module quotes it
	} {
		screened, err := c.screen(o, nil)
		if err == nil {
			_, err = c.build(screened, code, nil)
		}
		wantError(t, want, err, want)
	}
	if len(c.history) > 0 {
		t.Errorf("a refused module has barred older ones: %v", c.history)
	}
}

func TestHistory(t *testing.T) {
	ours := newSigner().trust
	former := newSigner().trust
	trust := []wasm.TrustKey{ours}
	h := history{{name: "a", number: 99, signer: former.ID()}}
	testenv.Check(t, h.admit(version{name: "a", number: 1, signer: ours.ID()}, trust))
	for i := range maxVersions - 1 {
		h.add(version{name: fmt.Sprint(i), number: 1, signer: ours.ID()})
	}
	wantError(t, "a new name", h.admit(version{name: "b", signer: ours.ID()}, trust), "the limit")
	testenv.Check(t, h.admit(version{name: "0", number: 2, signer: ours.ID()}, trust))
}

func TestGather(t *testing.T) {
	s := newSigner()
	dir := t.TempDir()
	write := func(name string, code []byte, version uint64) string {
		path := filepath.Join(dir, name)
		signature := []byte(s.offer("", "", code, version).Signature)
		testenv.Check(t, errors.Join(os.WriteFile(path, code, 0o600), os.WriteFile(path+modfile.SignatureSuffix, signature, 0o600)))
		return path
	}
	a := write("a", flip, 1)
	b := write("b", []byte("x"), 2)
	listens := []string{
		"wasm://:1?module=" + write("copy", flip, 1), "wasm://:2?module=" + b, "ss://aes-128-gcm:HU/S+H%23@:3",
		"ws://127.0.0.1:8080/a%20b/HUSH", "wss://:4?cert=/c&key=/k", "lwo1://:5",
	}
	p, err := Gather(testEnv(s), []string{
		"wasm://h:1?module=" + a + "#first", "ss://aes-128-gcm:HU/S+H%23@h:3", "wss://h/a%20b/HUSH", "lwo1://:5",
	}, listens, nil)
	testenv.Check(t, err)
	if want := []string{"first", "ss://h:3", "wss://h:443", "lwo1://:5"}; !slices.Equal(p.Names, want) || len(p.Modules) != 1 {
		t.Errorf("got %q, with %d modules", p.Names, len(p.Modules))
	}
	if strings.Contains(string(p.Catalogue), filepath.Base(dir)+string(filepath.Separator)+"a") {
		t.Errorf("a path travels: %s", p.Catalogue)
	}
	for i, o := range testenv.Must(parseCatalogue(p.Catalogue)).Offers[1:] { // what travels still means the same
		if again := testenv.Must(config.ParseOwnOffer(o.URL, listens)); again.URL != o.URL || again.Name != p.Names[i+1] {
			t.Errorf("%s became %+v", o.URL, again)
		}
	}
	for want, urls := range map[string][]string{
		"no --listen serves lwo1":  {"lwo1://h:6"},
		"no --listen serves ss":    {"ss://aes-128-gcm:HUSH@h:3"},
		"no --listen serves wasm":  {"wasm://h:1?module=" + b},
		"no --listen serves wss":   {"wss://h:4?token=HUSH"},
		"cert= cannot be offered":  {"wss://h:4?cert=/HUSH&key=/HUSH"},
		"pin":                      {"wss://h:4?pin=1"},
		"two offers are named":     {"lwo1://h:5", "lwo1://h:5"},
		"the limit is 8":           slices.Repeat([]string{"lwo1://h:5"}, 9),
		"another module named mod": {"wasm://h:1?module=" + a, "wasm://h:2?module=" + b},
	} {
		_, err := Gather(testEnv(s), urls, listens, nil)
		wantError(t, want, err, want)
	}
	_, err = Gather(testEnv(newSigner()), []string{"wasm://h:1?module=" + a}, listens, nil)
	wantError(t, "a stranger's module", err, "not trusted")
}

func FuzzCatalogue(f *testing.F) {
	s := newSigner()
	c := testClient(s)
	f.Add(testenv.Must(json.Marshal(catalogue{Version: formatVersion, Offers: []offer{s.offer("a", "wasm://192.0.2.1:7?k=v", nil, 1)}})))
	f.Add([]byte(`{"version":1,"later":[],"offers":[{"name":"a","url":"wss://relay.example/p?sni=front.example&token=t"}]}`))
	f.Add([]byte(`{"version":1,"offers":[{"name":"a","url":"ss://aes-128-gcm:p@:1"},{"name":"\u001b","url":""}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		parsed, err := parseCatalogue(data)
		offers := parsed.Offers
		if err != nil {
			return
		}
		if again, err := parseCatalogue(testenv.Must(json.Marshal(catalogue{Version: formatVersion, Offers: offers}))); err == nil && !slices.Equal(again.Offers, offers) {
			t.Errorf("%v became %v", offers, again)
		}
		for _, o := range offers {
			screened, err := c.screen(o, nil)
			if err != nil || o.hasModule() {
				continue
			}
			a, err := c.build(screened, nil, nil)
			if err != nil {
				continue
			}
			host := a.candidate.Address[:strings.LastIndexByte(a.candidate.Address, ':')]
			if !slices.Contains([]string{"192.0.2.1", "Relay.example", "[2001:db8::1]", "spare.example"}, host) || a.candidate.NoControl {
				t.Errorf("%q gave %+v", o.URL, a.candidate)
			}
		}
	})
}

func FuzzStoredFile(f *testing.F) {
	f.Add(version{"a", 1, "0123456789ABCDEF", digest{1}}.file())
	f.Add(string(testenv.Must(json.Marshal(record{formatVersion, 1, offer{Name: "a", Module: digest{1}}}))))
	f.Fuzz(func(t *testing.T, text string) {
		if v, ok := parseVersion(text); ok {
			if again, _ := parseVersion(v.file()); again != v || filepath.Base(v.file()) != v.file() {
				t.Errorf("%v became %v", v, again)
			}
		}
		var r, again record
		if decode([]byte(text), &r) == nil && (decode(testenv.Must(json.Marshal(r)), &again) != nil || again != r) {
			t.Errorf("%v became %v", r, again)
		}
	})
}
