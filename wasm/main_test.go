package wasm_test

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/wgmux/wgmux/internal/testkit/wasmtest"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/transport/transporttest"
	"github.com/wgmux/wgmux/wasm"
)

// Modules in Go are slow to build and compile, so each is made once.
var (
	buildDir string
	cacheDir string   // spares the example a second compilation
	loaded   sync.Map // from a name to a func() (*wasm.Module, error)
)

func TestMain(m *testing.M) {
	var err error
	if buildDir, err = os.MkdirTemp("", "wasm-test"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer os.RemoveAll(buildDir)
	cacheDir = filepath.Join(buildDir, "cache")
	m.Run()
}

// module returns the module in a folder under this one.
func module(t testing.TB, folder string) *wasm.Module {
	t.Helper()
	load, _ := loaded.LoadOrStore(folder, sync.OnceValues(func() (*wasm.Module, error) {
		path, err := wasmtest.Build(buildDir, "github.com/wgmux/wgmux/wasm/"+folder)
		if err != nil {
			return nil, err
		}
		return wasm.Load(path, wasm.Options{AllowUnsigned: true, CacheDir: cacheDir})
	}))
	return must(load.(func() (*wasm.Module, error))())(t)
}

// must turns a result into its value, or fails the test.
func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func write(t testing.TB, name string, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func subject(t testing.TB, m *wasm.Module, query string) transporttest.Subject {
	config := must(url.ParseQuery(query))(t)
	return transporttest.Subject{
		Listen:    func(address string) (transport.Listener, error) { return m.Listen(address, config) },
		Candidate: func(address string) transport.Candidate { return must(m.Candidate(address, config))(t) },
	}
}

// shipped are the modules in Go, each with a configuration.
var shipped = []struct{ name, query string }{
	{"plain", ""},
	{"reverse", ""},
	{"shadowsocks", "method=chacha20-ietf-poly1305&password=test"},
	{"stun", ""},
}

func TestConformance(t *testing.T) {
	for _, s := range shipped {
		t.Run(s.name, func(t *testing.T) { transporttest.Run(t, subject(t, module(t, "modules/"+s.name), s.query)) })
	}
}
