package link

import (
	"hash/crc32"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/wgmux/wgmux/internal/testkit/testenv"
	"github.com/wgmux/wgmux/internal/wg/ini"
	"github.com/wgmux/wgmux/transport"
)

// invited has every kind of field that came after the first release.
var invited = Link{
	Via: []string{
		"veil://192.0.2.1:4000#veil",
		"awg://192.0.2.1:4001?jc=4&jmin=40&jmax=90&s1=37&s2=118&s4=14&h1=11&h2=22&h3=33&h4=400-500&i1=%3Cr%208%3E#awg",
		"tcp://192.0.2.1:4002",
	},
	Secret:    transport.Secret([]byte("secretsecretsecretsecretsecretse")),
	ServerKey: transport.Key([]byte("serverserverserverserverserverse")),
	Invite: &Invite{
		PrivateKey:   transport.Secret([]byte("privateprivateprivateprivatepriv")),
		PresharedKey: transport.Secret([]byte("presharedpresharedpresharedpresh")),
		Addresses:    []netip.Prefix{netip.MustParsePrefix("10.99.0.2/24"), netip.MustParsePrefix("fd99::2/64")},
		AllowedIPs:   []netip.Prefix{netip.MustParsePrefix("0.0.0.0/0"), netip.MustParsePrefix("::/0")},
		DNS:          []string{"10.99.0.1", "home.example"},
		MTU:          1280,
		Keepalive:    25,
	},
}

func fieldsOf(text string) []byte {
	b := testenv.Must(alphabet.DecodeString(text[len(prefix):]))
	return b[:len(b)-crc32.Size]
}

// Users keep their invites, so never edit this one.
func TestStoredInvite(t *testing.T) {
	got, err := ReadFile("testdata/v2/wg0.invite")
	if err != nil || !reflect.DeepEqual(got, invited) {
		t.Fatalf("got %+v, %v", got, err)
	}
	const want = `[Interface]
PrivateKey = cHJpdmF0ZXByaXZhdGVwcml2YXRlcHJpdmF0ZXByaXY=
Address = 10.99.0.2/24, fd99::2/64
DNS = 10.99.0.1, home.example
MTU = 1280

[Peer]
PublicKey = c2VydmVyc2VydmVyc2VydmVyc2VydmVyc2VydmVyc2U=
PresharedKey = cHJlc2hhcmVkcHJlc2hhcmVkcHJlc2hhcmVkcHJlc2g=
AllowedIPs = 0.0.0.0/0, ::/0
PersistentKeepalive = 25
`
	if text := got.Invite.Config(got.ServerKey, nil); text != want {
		t.Errorf("its config is\n%s", text)
	}
}

// checkConfig wants nothing in an invite's config that would run a command.
func checkConfig(t *testing.T, l Link) {
	text := l.Invite.Config(l.ServerKey, nil)
	file, err := ini.Parse("invite", []byte(text))
	if err != nil || len(file.Sections) != 3 || strings.ContainsAny(text, "#$`;'\"%\\*?") {
		t.Fatalf("%v in\n%s", err, text)
	}
	harmless := strings.Fields("PrivateKey Address DNS MTU PublicKey PresharedKey AllowedIPs PersistentKeepalive")
	for _, e := range slices.Concat(file.Sections[1].Entries, file.Sections[2].Entries) {
		if !slices.Contains(harmless, e.Key) {
			t.Errorf("%s in\n%s", e.Key, text)
		}
	}
}

func TestInviteRefusals(t *testing.T) {
	whole := string(fieldsOf(encode(t, invited)))
	plain := field(kindVia, "veil://h:1")
	key := field(kindPrivateKey, strings.Repeat("HUSH", 8))
	server := field(kindServerKey, strings.Repeat("s", 32))
	amnezia := field(kindAmnezia, "awg://h:1?s1=20")
	for fields, want := range map[string]string{
		whole + field(kindDNS, "a\nPostUp = HUSH"):             "only IP addresses",
		whole + field(kindDNS, "$(HUSH)"):                      "only IP addresses",
		whole + field(kindDNS, "fe80::1%HUSH"):                 "only IP addresses",
		whole + field(kindAddress, "\x0a\x00\x00\x01\x21"):     "malformed",
		whole + field(kindAddress, "0123456789abcdefHUSH\x40"): "malformed",
		whole + field(kindAllowedIP, ""):                       "malformed",
		whole + field(kindMTU, "\x05\x00"):                     "malformed",
		whole + key:                                            "malformed",
		plain + key:                                            "the server's public key",
		plain + server + key:                                   "needs an Address",
		plain + server + field(kindDNS, "a"):                   "needs a PrivateKey",
		plain + field(kindAmnezia, "awg://h:1?jc=4&jmax=9"):    "bare WireGuard",
		plain + field(kindAmnezia, "awg://h:1?s1=20&dev=HUSH"): "unknown key",
		plain + field(kindAmnezia, "awg://h:1?s1=20&jc=60000"): "Jc: want",
		plain + strings.Repeat(amnezia, 5):                     "at most 4 awg://",
	} {
		if _, err := Parse(seal([]byte(fields))); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "HUSH") {
			t.Errorf("%q: got %v, want %q", fields[max(0, len(fields)-40):], err, want)
		}
	}
	if l, err := Parse(seal([]byte(strings.Repeat(plain, 16) + amnezia))); err != nil || len(l.Via) != 17 {
		t.Errorf("awg:// beside 16 others gives %v", err)
	}
}
