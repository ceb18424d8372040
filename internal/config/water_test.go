//go:build !small

package config

import (
	"os"
	"strings"
	"testing"

	"github.com/wgmux/wgmux/internal/testkit/wasmtest"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/wasm"
)

func TestWater(t *testing.T) {
	dir := t.TempDir()
	if _, err := wasmtest.Build(dir, "github.com/wgmux/wgmux/wasm/water/testdata/guest"); err != nil {
		t.Fatal(err)
	}
	t.Chdir(dir)
	for name, content := range map[string]string{"key": "key", "empty": "", "large": strings.Repeat("x", 2<<20)} {
		if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	lax := &Env{Modules: wasm.Options{AllowUnsigned: true}}
	defer lax.Close()
	for _, c := range []struct {
		env           *Env
		query, reason string
	}{
		{lax, "module=guest.wasm", ""},
		{lax, "module=guest.wasm&config=key", ""},
		{lax, "module=guest.wasm&config=empty", "check its configuration"},
		{lax, "module=guest.wasm&config=large", "larger than the limit"},
		{lax, "module=guest.wasm&config=HUSH", "config= must name a file"},
		{lax, "module=guest.wasm&key=HUSH", "unknown parameter"},
		{lax, "config=key", "needs a module"},
		{&Env{}, "module=guest.wasm", "give --trust"},
	} {
		for _, role := range []string{"client", "relay"} {
			l, err := parseURL("water://127.0.0.1:1?" + c.query)
			if err != nil {
				t.Fatal(err)
			}
			l.ports = Ports{}
			if role == "client" {
				_, err = c.env.candidate(l)
			} else if listener, failure := c.env.listen(l); failure == nil {
				if owner, ok := listener.(transport.SocketOwner); !ok || len(owner.Sockets()) != 1 {
					t.Error("the listener lends no socket to mark")
				}
				listener.Close()
			} else {
				err = failure
			}
			if (err == nil) != (c.reason == "") || (err != nil && (!strings.Contains(err.Error(), c.reason) || strings.Contains(err.Error(), "HUSH"))) {
				t.Errorf("%s with %s: got %v, want %q", role, c.query, err, c.reason)
			}
		}
	}
}
