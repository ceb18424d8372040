package water

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"testing"

	"aead.dev/minisign"

	a "github.com/wgmux/wgmux/internal/testkit/asm"
	"github.com/wgmux/wgmux/internal/wasm/modfile"
	"github.com/wgmux/wgmux/wasm"
)

func TestSignatureComesFirst(t *testing.T) {
	public, private, err := minisign.GenerateKey(rand.Reader)
	check(t, err)
	code := assemble(nil)
	path := save(t, code)
	cache := filepath.Join(t.TempDir(), "cache")
	trusting := wasm.Options{Trust: []wasm.TrustKey{must(wasm.ParseTrustKey(public.String()))(t)}, CacheDir: cache}

	_, err = Load(path, trusting)
	wantError(t, err, "not signed")
	check(t, os.WriteFile(path+modfile.SignatureSuffix, must(modfile.Sign(code, private, "m", 1))(t), 0o600))
	_, err = Load(path, wasm.Options{CacheDir: cache})
	wantError(t, err, "not trusted")
	for _, altered := range [][]byte{assemble(bodies{exportInit: a.Const(1)}), []byte("not even parsed")} {
		check(t, os.WriteFile(path, altered, 0o600))
		_, err = Load(path, trusting)
		wantError(t, err, "altered")
	}
	if _, err := os.Stat(cache); err == nil {
		t.Error("a refused module was compiled")
	}

	check(t, os.WriteFile(path, code, 0o600))
	must(Load(path, trusting))(t).Close()
	must(os.Stat(cache))(t)
	if _, log := loadAssembled(t, nil); log.Count("no trusted key has signed") != 1 {
		t.Error("AllowUnsigned gave no warning")
	}
}

func TestRefusedModules(t *testing.T) {
	exporting := func(name string) []byte {
		return a.Module{
			Imports: []a.Func{{From: "env", Name: "host_dial", Type: ":i"}},
			Funcs:   []a.Func{{Name: name, Type: ":"}},
		}.Bytes()
	}
	for reason, code := range map[string][]byte{
		"it is for WATER v0, and only v1 is supported": exporting("_water_v0"),
		"it is for WATER v12, and only v1":             exporting("watm_init_v12"),
		"use it with wasm://":                          exporting("wgmux_encode"),
		"not a WATER module":                           exporting("main"),
		`imports "host_dial" from "env"`:               exporting(exportInit),
		"not a WebAssembly module":                     []byte("text"),
		"does not export watm_start_v1":                assemble(bodies{exportStart: nil}),
		"exports _start with the wrong type":           assemble(bodies{"_start": a.Const(0)}),
	} {
		_, err := Load(save(t, code), wasm.Options{AllowUnsigned: true})
		wantError(t, err, reason)
	}

	m, _ := loadAssembled(t, bodies{exportDial: nil, exportAccept: nil})
	_, err := m.Candidate("127.0.0.1:1", nil)
	wantError(t, err, "cannot be a client")
	_, err = m.Listen(loopback, nil)
	wantError(t, err, "cannot be a server")
}

func FuzzVersion(f *testing.F) {
	f.Add(assemble(nil))
	f.Fuzz(func(t *testing.T, code []byte) {
		if err := checkVersion(code); err != nil && len(err.Error()) > 200 {
			t.Errorf("the module chose the error's text: %v", err)
		}
	})
}

func TestCloseEndsConnections(t *testing.T) {
	m, _ := loadAssembled(t, nil)
	client, _ := connect(t, m, nil, nil)
	waiting, server := connect(t, nil, m, nil)
	for range 2 {
		check(t, m.Close())
	}
	_, err := client.Read(make([]byte, 1))
	wantError(t, err, "module m.wasm: it was unloaded")
	_, err = server.Read(make([]byte, 1))
	wantError(t, err, "unloaded")
	_, err = waiting.Read(make([]byte, 1))
	wantError(t, err, "EOF")
	_, err = (&Dialer{Module: m}).Dial("tcp", listen(t, nil, nil).Addr().String())
	wantError(t, err, "unloaded")
}
