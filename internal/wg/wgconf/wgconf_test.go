package wgconf

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/wgmux/wgmux/internal/wg/ini"
)

// The keys of testdata/client.conf. wg(8) derived the public one.
const (
	private   = "QEFCQ0RFRkdISUpLTE1OT1BRUlNUVVZXWFlaW1xdXl8="
	public    = "eaYx7t4b+cmPEgMs3q3Q56B5OY/HhriMyEbsia+FpRo="
	server    = "ZGVmZ2hpamtsbW5vcHFyc3R1dnd4eXp7fH1+f4CBgoM="
	preshared = "lpeYmZqbnJ2en6ChoqOkpaanqKmqq6ytrq+wsbKztLU="

	head = "[Interface]\nPrivateKey = " + private + "\n"
	peer = head + "[Peer]\nPublicKey = " + server + "\n"
)

func parseText(text string) (*Config, error) {
	file, err := ini.Parse("wg0.conf", []byte(text))
	if err != nil {
		return nil, err
	}
	c, err := parse("wg0.conf", file)
	if err != nil {
		return nil, err
	}
	return c, c.AsPlain()
}

func showsSecret(text string) bool {
	return strings.Contains(text, private[4:28]) || strings.Contains(text, preshared[4:28])
}

func TestLoad(t *testing.T) {
	const want = "&{client testdata/client.conf " + public + " 4500 51820 1380 [{" + server + " 198.51.100.2:51820 [0.0.0.0/0 ::/0] 25}] " +
		`[10.64.0.2/24 fd00::2/128] [10.64.0.1]  false [PostUp] [] <nil>}`
	for _, name := range []string{"testdata/client.conf", "client"} {
		c, err := load(name, "testdata")
		if got := strings.ReplaceAll(fmt.Sprint(c), `\`, "/"); err != nil || got != want {
			t.Errorf("%s: got %v, %v\nwant %s", name, got, err, want)
		}
	}
	if _, err := load("missing", "testdata"); !errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), "missing.conf") {
		t.Errorf("a missing name gave %v", err)
	}
	for _, mistake := range []string{private, head, "", "testdata/"} {
		if _, err := load(mistake, "testdata"); err == nil || showsSecret(err.Error()) {
			t.Errorf("Load(%q) gave %v", mistake, err)
		}
	}
}

func TestNames(t *testing.T) {
	for path, want := range map[string]string{
		"a/wg0.conf": "wg0", "Home.CONF.txt": "Home", "My VPN (Zürich) 12.conf": "My-VPN-Z-rich-1", "дом.conf": "wg0",
	} {
		if got, _ := nameFor(path); got != want {
			t.Errorf("%s: got %q, want %q", path, got, want)
		}
	}
}

func TestAccepted(t *testing.T) {
	for text, want := range map[string]string{
		head + "Address = 10.0.0.2\naddress=fd00::2/64 10.1.0.2/255.255.0.0,": "Addresses:[10.0.0.2/32 fd00::2/64 10.1.0.2/16]",
		head + "dns = 1.1.1.1 lan\nDNS = ::1":                                 "DNS:[1.1.1.1 ::1]",
		head + "MTU = 1280\nMTU =":                                            "MTU:0",
		head + "PreUp =\nPostDown = a\npostdown = b":                          "Hooks:[PostDown PostDown]",
		head + "Table = off\nSaveConfig = TRUE":                               "Table:off SaveConfig:true",
		head + "Jc = 4\nS1 = 0\nH1 = 1\nH4=4\nI1 = <b 0xf6> <t>\nI2 =":        "wg0.conf:1: ignoring Jc, S1, H1, H4, I1, I2",
		peer + "[Socks5]\nPassword = $X":                                      "wg0.conf:5: ignoring wireproxy's section [Socks5]",
		peer + "[Interface]\nFwMark = 010":                                    "FwMark:10",
		peer + "AllowedIps = 10.0.0.1\nAllowedIPs=\nAllowedIPs = 10.1.2.3/16": "AllowedIPs:[10.0.0.1/32 10.1.0.0/16]",
		peer + "AllowedIPs = ::/0, +10.0.0.0/8, -::/0":                        "AllowedIPs:[10.0.0.0/8]",
		peer + "PersistentKeepAlive = 22-30":                                  "Keepalive:22",
		peer + "Endpoint = vpn.example:domain":                                "Endpoint:vpn.example:53",
		peer + "Endpoint = 2001:db8::1:500":                                   "Endpoint:[2001:db8::1]:500",
		peer + "Endpoint = a:1\n" + peer:                                      "Peers:[{PublicKey:" + server + " Endpoint:a:1 AllowedIPs:[] Keepalive:0}]",
		"[Peer]\nPublicKey=" + server:                                         "has no PrivateKey",
	} {
		if c, err := parseText(text); err != nil || !strings.Contains(fmt.Sprintf("%+v", c), want) {
			t.Errorf("%q: got %+v, %v; want %s", text, c, err, want)
		}
	}
}

func TestRefused(t *testing.T) {
	for text, want := range map[string]string{
		"wgmux://v1/" + private:               ":1: this is a link or an invite",
		"vpn://" + private:                    ":1: this is AmneziaVPN's own format",
		"# nothing":                           " is empty",
		"PK\x03\x04\x14\x00\x08":              ": not a text file",
		"MTU = 1\n" + head:                    ":1: a setting before any section",
		head + "; note":                       ":3: start a comment with #",
		head + "[Peers]":                      `:3: unknown section "Peers"`,
		head + "[Peer":                        ":3: a header is",
		head + "[Peer]\nEndpoint = a:1":       ":3: this [Peer] has no PublicKey",
		head + "Addr = 10.0.0.2":              `:3: unknown setting "Addr"; the nearest is Address, and this section takes PrivateKey`,
		head + "Endpoint = a:1":               ":3: Endpoint belongs under [Peer]",
		peer + "dns = 1.1.1.1":                ":5: DNS belongs under [Interface]",
		head + "DNS = 1.1.1.1/32":             `:3: DNS: bad value "1.1.1.1/32"`,
		head + "PrivateKey = $KEY":            ":3: PrivateKey: variables are not expanded",
		head + `PrivateKey = "` + private:     ":3: PrivateKey: remove the quotes",
		head + "PrivateKey = " + private[:43]: ":3: PrivateKey: not a key",
		head + "PrivateKey " + private:        ":3: unknown setting with no value",
		head + private[30:]:                   ":3: unknown setting with no value",
		head + private[:30]:                   ":3: want Key = Value",
		head + "S2 = 15":                      ":3: S2: this AmneziaWG setting changes the packets",
		head + "H1 = 2":                       ":3: H1: this AmneziaWG",
		head + "MTU = big":                    ":3: MTU: bad value",
		peer + "PublicKey =":                  ":5: PublicKey: no value",
		peer + "Endpoint = :51820":            ":5: Endpoint: bad value",
		peer + "AllowedIPs = ::/0,":           ":5: AllowedIPs: an item is empty",
	} {
		if _, err := parseText(text); err == nil || !strings.HasPrefix(err.Error(), "wg0.conf"+want) || showsSecret(err.Error()) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestMisplacedKeysAreNotShown(t *testing.T) {
	for _, secret := range []string{private, private[:43], private[:15] + " " + private[15:30] + " " + private[30:43]} {
		texts := []string{head + "[" + secret + "]", head + secret + " = 1"}
		for _, key := range slices.Concat(interfaceKeys[:8], foreignKeys, amneziaKeys) {
			texts = append(texts, head+key+" = "+secret)
		}
		for _, key := range peerKeys {
			texts = append(texts, peer+key+" = "+secret)
		}
		for _, text := range texts {
			if _, err := parseText(text); err != nil && strings.Contains(err.Error(), private[:15]) {
				t.Errorf("%v", err)
			}
		}
	}
}

func TestPeer(t *testing.T) {
	twin := server[:4] + public[4:]
	one, _ := parseText(peer)
	two, _ := parseText(peer + "[Peer]\nPublicKey = " + twin)
	none, _ := parseText(head)
	for _, c := range []struct {
		config       *Config
		choice, want string
	}{
		{one, "", server}, {two, server, server}, {two, twin[:8], twin},
		{two, "", ""}, {two, server[:4], ""}, {one, private, ""}, {none, "", ""},
	} {
		p, err := c.config.Peer(c.choice)
		if (c.want != "" && p.PublicKey.String() != c.want) || (err != nil) != (c.want == "") {
			t.Errorf("%q: got %v, %v", c.choice, p, err)
		}
		if err != nil && (showsSecret(err.Error()) || (c.config != none && !strings.Contains(err.Error(), server))) {
			t.Errorf("%q: want the choices and no secret in: %v", c.choice, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	sample, err := os.ReadFile("testdata/client.conf")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(string(sample))
	f.Add(head + "H1 = 1\n[Socks5]")
	f.Fuzz(func(t *testing.T, text string) {
		c, err := parseText(text)
		if err != nil && (showsSecret(err.Error()) || !strings.HasPrefix(err.Error(), "wg0.conf")) {
			t.Errorf("bad error: %v", err)
		}
		if err == nil && showsSecret(fmt.Sprint(c.Notices)) {
			t.Errorf("bad notices: %v", c.Notices)
		}
	})
}
