package modulecmd

import (
	"bytes"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/wgmux/wgmux/internal/config/usage"
	"github.com/wgmux/wgmux/internal/testkit/testenv"
	"github.com/wgmux/wgmux/internal/testkit/wasmtest"
	"github.com/wgmux/wgmux/transport"
)

// expect runs a command line, and checks its exit status and all that it prints.
func expect(t *testing.T, line string, wantStatus int, want ...string) {
	t.Helper()
	var out bytes.Buffer
	cmd := New()
	status := 0
	cmd.SetArgs(strings.Fields(line))
	cmd.SetOut(&out)
	cmd.SetErr(&out)
	if err := cmd.ExecuteContext(t.Context()); usage.Is(err) {
		status = 2
	} else if err != nil {
		status = 1
	}
	for _, s := range want {
		if status != wantStatus || !strings.Contains(out.String(), s) {
			t.Errorf("%s: got status %d, want %d and %q:\n%s", line, status, wantStatus, s, &out)
		}
	}
}

func write(t *testing.T, path, content string) {
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

// emptyModule has a header and nothing else.
const emptyModule = "\x00asm\x01\x00\x00\x00"

func TestKeysAndSignatures(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "m.wasm", emptyModule)
	expect(t, "keygen me", 0, "RW")
	expect(t, "keygen other", 0, "RW")
	expect(t, "keygen me", 2, "exists")
	if info, err := os.Stat("me.key"); err != nil || (runtime.GOOS != "windows" && info.Mode().Perm() != 0o600) {
		t.Errorf("the secret key: %v, %v", info, err)
	}

	expect(t, "verify --trust me.pub m.wasm", 2, "not signed")
	expect(t, "sign --key me.key m.wasm", 2, "--version")
	expect(t, "sign --key me.pub --version 3 m.wasm", 2, "does not hold a minisign secret key")
	expect(t, "sign --key me.key --version 3 me.pub", 2, "not a WebAssembly module")
	expect(t, "sign --key me.key --version 3 --name ../m m.wasm", 2, "must be 1 to 64")
	expect(t, "sign --key me.key --version 3 m.wasm", 0, "m.wasm.minisig: m, version 3")
	expect(t, "verify --trust other.pub --trust me.pub m.wasm", 0, "m, version 3, signed by trusted key")
	expect(t, "verify --trust other.pub m.wasm", 2, "not trusted")
	expect(t, "verify --trust me.key m.wasm", 2, "does not hold a minisign public key")
	expect(t, "inspect m.wasm", 0, "8 bytes", "not checked", "name=m version=3", "none")
	expect(t, "test --trust me.pub m.wasm", 2, "does not export wgmux_abi")

	write(t, "m.wasm", emptyModule+"\x00\x01\x00")
	expect(t, "verify --trust me.pub m.wasm", 2, "altered")
	expect(t, "test --trust me.pub m.wasm", 2, "altered")
	expect(t, "inspect --trust me.pub m.wasm", 0, "altered")

	expect(t, "verify", 2, "usage: module verify")
	expect(t, "verify --no-such-flag", 2, "unknown flag")
	expect(t, "frobnicate", 2, "unknown command")
}

func TestEncryptedKey(t *testing.T) {
	if testenv.Race || testing.Short() {
		t.Skip("minisign's scrypt takes 1 GiB and seconds")
	}
	t.Chdir(t.TempDir())
	write(t, "m.wasm", emptyModule)
	write(t, "password", "correct horse\n")
	expect(t, "keygen --password-file password me", 0, "RW")
	expect(t, "sign --key me.key --version 1 m.wasm", 2, "is encrypted")
	expect(t, "sign --key me.key --password-file password --version 1 m.wasm", 0, "version 1")
	expect(t, "verify --trust me.pub m.wasm", 0, "version 1")
}

func TestTest(t *testing.T) {
	path, err := wasmtest.Build(t.TempDir(), "github.com/wgmux/wgmux/wasm/modules/stun")
	if err != nil {
		t.Fatal(err)
	}
	t.Chdir(filepath.Dir(path))
	expect(t, "inspect stun.wasm", 0, "not signed", "wgmux.set_timer")
	expect(t, "test stun.wasm", 2, "not signed")
	expect(t, "test --allow-unsigned --duration 1ms stun.wasm", 0,
		"level=WARN", "ok    packets", "ok    batches", "16 bytes declared, 16 measured", "ok    junk", "round trip", "% of plain UDP")
}

// A faulty codec pads without saying so, and may fail to take the padding off.
type faulty struct{ strip int }

func (f faulty) newCodec(transport.Wire) (transport.Codec, error) { return f, nil }

func (faulty) Encode(b *transport.Batch) {
	for i, p := range b.Packets {
		b.Packets[i] = append(bytes.Clone(p), 0, 0)
	}
}

func (f faulty) Decode(b *transport.Batch) {
	for i, p := range b.Packets {
		b.Packets[i] = p[:max(0, len(p)-f.strip)]
	}
}

func TestChecksFindFaults(t *testing.T) {
	for strip, want := range map[int]string{1: "FAIL  packets     148 bytes went in, and 150", 2: "FAIL  overhead    0 bytes declared, 2 measured"} {
		newCodec := faulty{strip}.newCodec
		var out bytes.Buffer
		err := checkCorrectness(t.Context(), &out, subject{
			transport.CodecCandidate("", "", 0, newCodec),
			func(address string) (transport.Listener, error) { return transport.ListenCodec(address, newCodec) },
		})
		if err == nil || usage.Is(err) || !strings.Contains(out.String(), want) {
			t.Errorf("got %v, want %q:\n%s", err, want, &out)
		}
	}
}
