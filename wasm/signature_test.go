package wasm_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"aead.dev/minisign"

	"github.com/wgmux/wgmux/internal/testkit/testenv"
	"github.com/wgmux/wgmux/internal/wasm/modfile"
	"github.com/wgmux/wgmux/wasm"
)

func newKey(t testing.TB, seed byte) (wasm.TrustKey, minisign.PrivateKey) {
	public, secret, err := minisign.GenerateKey(bytes.NewReader(bytes.Repeat([]byte{seed}, 32)))
	return must(wasm.ParseTrustKey(must(public, err)(t).String()))(t), secret
}

func TestSignatures(t *testing.T) {
	trusted, key := newKey(t, 1)
	other, otherKey := newKey(t, 2)
	_, strangersKey := newKey(t, 3)
	code := assemble(nil)
	good := must(modfile.Sign(code, key, "test", 7))(t)
	var forged minisign.Signature
	if err := forged.UnmarshalText(must(modfile.Sign(code, strangersKey, "test", 7))(t)); err != nil {
		t.Fatal(err)
	}
	forged.KeyID = key.ID()

	for _, c := range []struct {
		name            string
		code, signature []byte
		want            wasm.Signature
		reason          string
	}{
		{"ours", code, good, wasm.Signature{Key: trusted, Name: "test", Version: 7}, ""},
		{"stock", code, minisign.Sign(otherKey, code), wasm.Signature{Key: other}, ""},
		{"with a later field", code, minisign.SignWithComments(key, code, "wgmux-module name=a version=2 x=y", ""), wasm.Signature{Key: trusted, Name: "a", Version: 2}, ""},
		{name: "unsigned", code: code, reason: "not signed: there is no test.wasm.minisig"},
		// Were it compiled first, the error would be another.
		{name: "altered", code: []byte("no module"), signature: good, reason: "was altered"},
		{name: "a raised version", code: code, signature: bytes.Replace(good, []byte("version=7"), []byte("version=8"), 1), reason: "was altered"},
		{name: "a stranger's", code: code, signature: minisign.Sign(strangersKey, code), reason: "which is not trusted"},
		{name: "a stranger's under our ID", code: code, signature: []byte(forged.String()), reason: "does not match"},
		{name: "cut short", code: code, signature: good[:90], reason: "malformed"},
		{name: "huge", code: code, signature: make([]byte, 1<<20), reason: "larger than the limit"},
		{name: "a path as its name", code: code, signature: minisign.SignWithComments(key, code, "wgmux-module name=../a version=1", ""), reason: "no valid name"},
	} {
		path := write(t, "test.wasm", c.code)
		trust := []wasm.TrustKey{other, trusted}
		if c.signature != nil {
			if err := os.WriteFile(path+modfile.SignatureSuffix, c.signature, 0o600); err != nil {
				t.Fatal(err)
			}
		}
		m, err := wasm.Load(path, wasm.Options{Trust: trust})
		if c.reason != "" {
			if err == nil || !strings.Contains(err.Error(), c.reason) {
				t.Errorf("%s: got %v, want an error with %q", c.name, err, c.reason)
			}
			continue
		}
		must(m, err)(t).Close()
		if got := must(wasm.VerifyFile(path, trust))(t); got.Key.ID() != c.want.Key.ID() || got.Name != c.want.Name || got.Version != c.want.Version {
			t.Errorf("%s: got %v, want %v", c.name, got, c.want)
		}
	}
}

func TestAllowUnsignedWarns(t *testing.T) {
	if _, log := loadAssembled(t, nil); log.Count("level=WARN") != 1 || log.Count("not signed") != 1 {
		t.Errorf("the log has %s", log)
	}
}

func TestParseTrustKeyQuotesNoSecret(t *testing.T) {
	_, key := newKey(t, 1)
	text := must(key.MarshalText())(t)
	_, secret, _ := strings.Cut(string(text), "\n")
	for _, s := range []string{secret, string(text), ""} {
		if _, err := wasm.ParseTrustKey(s); err == nil || strings.Contains(err.Error(), secret[90:120]) {
			t.Errorf("got %v", err)
		}
	}
}

func TestStockMinisign(t *testing.T) {
	program := testenv.Program(t, "minisign")
	code := assemble(nil)
	path := write(t, "test.wasm", code)
	run := func(args ...string) {
		t.Helper()
		cmd := exec.Command(program, args...)
		cmd.Dir = filepath.Dir(path)
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("minisign %v: %v\n%s", args, err, output)
		}
	}
	run("-G", "-W", "-p", "k.pub", "-s", "k.key")
	run("-S", "-s", "k.key", "-m", path)
	theirs := must(wasm.ParseTrustKey(string(must(os.ReadFile(filepath.Join(filepath.Dir(path), "k.pub")))(t))))(t)
	if s := must(wasm.VerifyFile(path, []wasm.TrustKey{theirs}))(t); s.Version != 0 || s.Name != "" {
		t.Errorf("got %v, want version 0", s)
	}
	ours, key := newKey(t, 1)
	run("-V", "-H", "-P", ours.String(), "-m", path, "-x", write(t, "signature", must(modfile.Sign(code, key, "test", 1))(t)))
}

func FuzzVerify(f *testing.F) {
	trusted, key := newKey(f, 1)
	code := []byte("code")
	f.Add(must(modfile.Sign(code, key, "test", 7))(f))
	f.Fuzz(func(t *testing.T, signature []byte) {
		if s, err := wasm.Verify(code, signature, []wasm.TrustKey{trusted, {}}); err == nil && (s.Name != "test" || s.Version != 7) {
			t.Errorf("accepted %v", s)
		}
	})
}
