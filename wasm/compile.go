package wasm

import (
	"cmp"
	"fmt"
	"log/slog"

	"github.com/wgmux/wgmux/internal/wasm/modfile"
	"github.com/wgmux/wgmux/internal/wasm/sandbox"
)

// Compile is [Load] for a module in memory, with the content of its signature
// file. The name is for messages. Any signed name and version is accepted; to
// refuse an old one, call [Verify] first.
func Compile(name string, code, signature []byte, o Options) (*Module, error) {
	_, distrust := Verify(code, signature, o.Trust)
	m, err := compile(name, code, distrust, o)
	if err != nil {
		return nil, fmt.Errorf("module %s: %w", name, err)
	}
	return m, nil
}

// compile takes the result of the signature's check as distrust.
func compile(name string, code []byte, distrust error, o Options) (_ *Module, err error) {
	logger := cmp.Or(o.Logger, slog.New(slog.DiscardHandler)).With("module", name)
	if err := modfile.Admit(distrust, o.AllowUnsigned, logger); err != nil {
		return nil, err
	}
	m := &Module{file: name, events: sandbox.NewLog(logger), engines: map[*engine]struct{}{}}
	m.program, err = sandbox.Compile(code, sandbox.Options{Funcs: imports, CacheDir: o.CacheDir, Logger: logger})
	if err != nil {
		return nil, err
	}
	if err := checkExports(m.program); err != nil {
		m.program.Close()
		return nil, err
	}
	return m, nil
}
