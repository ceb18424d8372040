package wgconf

import (
	"bytes"
	"net/netip"
	"os"
	"strings"
	"testing"

	"github.com/wgmux/wgmux/internal/testkit/testenv"
	"github.com/wgmux/wgmux/transport"
)

var newcomer = NewPeer{
	Name: `Zoë's "phone"`, PublicKey: transport.Key([]byte("newcomernewcomernewcomernewcomer")),
	PresharedKey: transport.Secret([]byte("presharedpresharedpresharedpresh")),
	AllowedIPs:   []netip.Prefix{netip.MustParsePrefix("10.8.0.3/32"), netip.MustParsePrefix("fd08::3/128")},
}

const (
	serverHead = "# mine\n[Interface]\nListenPort = 1 # \xe9\n"
	oldKey     = "b2xkb2xkb2xkb2xkb2xkb2xkb2xkb2xkb2xkb2xkb2w="
	oldPeer    = "[ peer ] # x\n# name=old one \n\nPublicKey=" + oldKey + "\n"
)

// Users keep the files that "peer add" has written, so never edit this one.
func TestStoredNames(t *testing.T) {
	stored := testenv.Must(ParseDraft("wg0.conf", testenv.Must(os.ReadFile("testdata/v2/server.conf"))))
	if got := stored.Names()[newcomer.PublicKey]; got != newcomer.Name {
		t.Errorf("the name is %q", got)
	}
	without := testenv.Must(ParseDraft("wg0.conf", testenv.Must(stored.Without(newcomer.PublicKey))))
	if again := testenv.Must(without.With(newcomer)); !bytes.Equal(again, stored.Original) {
		t.Errorf("it is now written as\n%s", again)
	}
}

func TestWithoutTakesOnlyThePeersOwnLines(t *testing.T) {
	next := "\n# about the next\n[Peer]\nPublicKey = " + newcomer.PublicKey.String() + "\n"
	d := testenv.Must(ParseDraft("wg0.conf", []byte(serverHead+"# above\n"+oldPeer+next+oldPeer+"# last\n")))
	key := testenv.Must(transport.ParseKey(oldKey))
	if names := d.Names(); len(names) != 1 || names[key] != "old one" {
		t.Errorf("the names are %q", names)
	}
	if got := string(testenv.Must(d.Without(key))); got != serverHead+"# above\n"+next+"# last\n" {
		t.Errorf("got\n%s", got)
	}
}

func TestAFileThatWgQuickRefusesIsNotEdited(t *testing.T) {
	plain := "[Interface]\nListenPort = 1\n"
	for text, want := range map[string]string{
		"\xff\xfe" + strings.Join(strings.Split(plain, ""), "\x00") + "\x00": "UTF-16",
		strings.ReplaceAll(plain, "\n", "\r"):                                "CR alone",
		plain + "\x1a":                                                       "control characters",
	} {
		if _, err := testenv.Must(ParseDraft("wg0.conf", []byte(text))).With(newcomer); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// Whatever the file and the name, adding keeps every byte, and removing gives the file back.
func FuzzDraft(f *testing.F) {
	for _, text := range []string{
		serverHead, serverHead + oldPeer + "\n\n", serverHead + "# no end", "\ufeff" + serverHead,
		strings.ReplaceAll(serverHead+oldPeer, "\n", "\r\n"), strings.ReplaceAll(serverHead, "\n", "\r\n") + "MTU = 1",
	} {
		for _, name := range []string{"a\nPostUp = reboot\n[Interface]", " \"\\ # \r\x1b[2J\u2028\xff ", "'a'", "张伟 👩‍👧"} {
			f.Add([]byte(text), name)
		}
	}
	f.Fuzz(func(t *testing.T, data []byte, name string) {
		before, err := ParseDraft("wg0.conf", data)
		if err != nil {
			return
		}
		p := newcomer
		p.Name = name
		added, err := before.With(p)
		if _, missing := before.Peer(p.PublicKey.String()); missing == nil || (err != nil && len(before.source.Quirks) > 0) {
			return
		}
		testenv.Check(t, err)
		after := testenv.Must(ParseDraft("wg0.conf", added))
		if !bytes.HasPrefix(added, data) || after.Names()[p.PublicKey] != name || len(after.Peers) != len(before.Peers)+1 {
			t.Fatalf("with %q:\n%q", name, added)
		}
		if len(after.Hooks) != len(before.Hooks) || len(after.source.Sections) != len(before.source.Sections)+1 {
			t.Errorf("%q did not stay text", name)
		}
		if removed, err := after.Without(p.PublicKey); err != nil || !bytes.Equal(removed, data) {
			t.Errorf("%q came back as %q, %v", data, removed, err)
		}
	})
}
