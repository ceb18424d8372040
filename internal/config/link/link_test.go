package link

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/wgmux/wgmux/transport"
)

var sample = Link{
	Via:    []string{"veil://192.0.2.1:4000#veil", "wss://[2001:db8::1]/path?pin=00&sni=example.com#a?b=c"},
	Secret: transport.Secret{1, 2, 3}, ServerKey: transport.Key{4, 5, 6},
	Trust: []string{"RWQ" + strings.Repeat("A", 53)},
}

func encode(t testing.TB, l Link) string {
	t.Helper()
	text, err := l.Encode()
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func field(kind byte, value string) string {
	return string([]byte{kind, byte(len(value) >> 8), byte(len(value))}) + value
}

func TestDocumentedLink(t *testing.T) {
	page, err := os.ReadFile("../../../docs/protocols.md")
	if err != nil {
		t.Fatal(err)
	}
	want := Link{Via: []string{"veil://192.0.2.1:4000"}, Secret: transport.Secret(slices.Repeat([]byte{1}, 32))}
	text := regexp.MustCompile(`wgmux://v1/[a-z2-7]{20,}`).FindString(string(page))
	if got, err := Parse(text); err != nil || !reflect.DeepEqual(got, want) || encode(t, want) != text {
		t.Errorf("%q gives %+v, %v", text, got, err)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	text := encode(t, sample)
	for name, content := range map[string]string{
		"plain": text, "CRLF": text + "\r\n\r\n", "upper case": strings.ToUpper(text), "quoted": `“` + text + `”.`,
		"wrapped": text[:70] + "\r\n  " + text[70:140] + "\u00ad\n" + text[140:], "comments": "# home\n" + text + " # new\n",
		"UTF-8 mark": "\ufeff" + text, "UTF-16": "\xff\xfe" + strings.Join(strings.Split(text, ""), "\x00") + "\x00",
	} {
		path := filepath.Join(t.TempDir(), "link")
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := ReadFile(path); err != nil || !reflect.DeepEqual(got, sample) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestEveryCutAndTypoIsNoticed(t *testing.T) {
	text := encode(t, sample)
	for i := len(prefix); i < len(text); i++ {
		typo := map[bool]string{true: "b", false: "a"}[text[i] == 'a']
		for _, bad := range []string{text[:i], text[:i] + text[i+1:], text[:i] + typo + text[i+1:]} {
			if _, err := Parse(bad); !errors.Is(err, errDamaged) {
				t.Fatalf("at %d: %v", i, err)
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	via := field(kindVia, "veil://h:1")
	secret := field(kindSecret, strings.Repeat("HUSH", 8))
	sealed := func(fields string) string { return seal([]byte(fields)) }
	for text, want := range map[string]string{
		"":                                  "empty",
		"ss://HUSH@h:1":                     "not a link",
		"wgmux://v2/HUSH":                   "version 2",
		sealed(via) + "\n" + sealed(via):    "more than one",
		prefix + strings.Repeat("a", 4000):  "at most 4000",
		sealed(secret):                      "from 1 to 32 URLs",
		sealed(strings.Repeat(via, 33)):     "from 1 to 32 URLs",
		sealed(via + secret + secret):       "malformed",
		sealed(via + secret[:20]):           "malformed",
		sealed(via + "\x03"):                "malformed",
		sealed(via + field(0, "")):          "malformed",
		sealed(via + field(kindSecret, "")): "malformed",
		sealed(via + field(127, "HUSH")):    "kind 127",

		sealed(via + field(kindTrust, "/etc/HUSH.pub")):   "not a minisign public key",
		sealed(field(kindVia, "udp://h:1")):               "bare WireGuard",
		sealed(field(kindVia, "UDP://h:1")):               "lower case",
		sealed(field(kindVia, "wss://h/\x1b[HUSH")):       "ASCII",
		sealed(field(kindVia, "wss://h?ca=/etc/HUSH")):    "only the parameters",
		sealed(field(kindVia, "wss://h?pin=0&%63a=HUSH")): "only the parameters",
		sealed(field(kindVia, "wasm://h:1?module=HUSH")):  "only the parameters",
		sealed(field(kindVia, "veil://h:1?dev=HUSH")):     "only the parameters",
	} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(strings.ToUpper(err.Error()), "HUSH") {
			t.Errorf("%.60s: got %v, want %q", text, err, want)
		}
	}
	if l, err := Parse(sealed(field(firstOptional, "later") + via)); err != nil || len(l.Via) != 1 {
		t.Errorf("an optional field gives %+v, %v", l, err)
	}
	if _, err := (Link{Via: []string{"wss://h/" + strings.Repeat("a", 1<<16)}}).Encode(); err == nil {
		t.Error("a link too long to read was written")
	}
}

func TestAskAndStore(t *testing.T) {
	text := encode(t, sample)
	for input, want := range map[string]error{
		text: nil, "\n" + text[:50] + "\n" + text[50:] + "\nmore\n": nil, "": ErrNoAnswer, text[:50] + "\n\n" + text[50:]: errDamaged,
		"\xff\xfe" + strings.Join(strings.Split(text+"\r\n", ""), "\x00") + "\x00": nil,
	} {
		in, out, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		_, _ = io.WriteString(out, input) // Ask sees a failure
		out.Close()
		_, pasted, err := Ask(t.Context(), in, io.Discard)
		in.Close()
		if !errors.Is(err, want) {
			t.Errorf("%q: got %v, want %v", input, err, want)
		} else if err != nil {
			continue
		}
		path := filepath.Join(t.TempDir(), "new", "wg0.link")
		stored := WriteFile(path, pasted)
		if got, err := ReadFile(path); stored != nil || err != nil || !reflect.DeepEqual(got, sample) {
			t.Fatalf("stored with %v, and read %+v, %v", stored, got, err)
		}
		if info, _ := os.Stat(path); info.Mode() != 0o600 && runtime.GOOS != "windows" {
			t.Errorf("the mode is %v", info.Mode())
		}
	}
}

// FuzzParse also seals its input, or the checksum would keep it from the fields.
func FuzzParse(f *testing.F) {
	f.Add(encode(f, sample))
	f.Add(string(fieldsOf(encode(f, invited))))
	f.Add(field(kindVia, sample.Via[1]) + field(kindTrust, sample.Trust[0]) + field(kindSecret, strings.Repeat("s", 32)) + field(200, "x"))
	f.Fuzz(func(t *testing.T, input string) {
		for _, text := range []string{input, seal([]byte(input))} {
			l, err := Parse(text)
			if err != nil {
				continue
			}
			if again, err := Parse(encode(t, l)); err != nil || !reflect.DeepEqual(again, l) {
				t.Errorf("%+v came back as %+v, %v", l, again, err)
			}
			if l.Invite != nil {
				checkConfig(t, l)
			}
		}
	})
}
