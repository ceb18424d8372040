package water

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"regexp"
	"slices"
	"sync"

	"github.com/wgmux/wgmux/internal/wasm/meter"
	"github.com/wgmux/wgmux/internal/wasm/modfile"
	"github.com/wgmux/wgmux/internal/wasm/sandbox"
	"github.com/wgmux/wgmux/wasm"
)

// MaxConfig is the size of the largest configuration.
const MaxConfig = 1 << 20

// The functions that a module exports.
const (
	exportInit      = "watm_init_v1"
	exportControl   = "watm_ctrlpipe_v1"
	exportStart     = "watm_start_v1"
	exportDial      = "watm_dial_v1"       // the host picks the address
	exportDialFixed = "watm_dial_fixed_v1" // the module names it
	exportAccept    = "watm_accept_v1"
)

var errUnloaded = errors.New("it was unloaded")

// A Module is a compiled WATER module. Its methods may run concurrently.
type Module struct {
	file    string // without its folder
	program *sandbox.Program
	logger  *slog.Logger
	// events has an allowance of its own, so that a module cannot talk over it.
	events *sandbox.Log

	mu        sync.Mutex
	loaded    context.Context // ends at Close
	unload    context.CancelFunc
	instances sync.WaitGroup
	free      sync.Once
}

// Load checks the module at path as [wasm.Load] does, and only then compiles it.
func Load(path string, o wasm.Options) (_ *Module, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("module %s: %w", path, err)
		}
	}()
	m := &Module{file: filepath.Base(path)}
	m.logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler)).With("module", m.file)
	m.events = sandbox.NewLog(m.logger)

	code, err := modfile.ReadCode(path)
	if err != nil {
		return nil, err
	}
	signature, distrust := modfile.ReadSignature(path)
	if distrust == nil {
		_, distrust = wasm.Verify(code, signature, o.Trust)
	}
	if err := modfile.Admit(distrust, o.AllowUnsigned, m.logger); err != nil {
		return nil, err
	}
	if err := checkVersion(code); err != nil {
		return nil, err
	}
	m.program, err = sandbox.Compile(code, sandbox.Options{Funcs: imports, CacheDir: o.CacheDir, Logger: m.logger})
	if err != nil {
		return nil, err
	}
	if err := checkExports(m.program); err != nil {
		m.program.Close()
		return nil, err
	}
	m.loaded, m.unload = context.WithCancel(context.Background())
	return m, nil
}

var versioned = regexp.MustCompile(`^(?:_water|watm_[a-z_]+)_(v[0-9]{1,9})$`)

// checkVersion comes before compiling, which would only name a missing import.
func checkVersion(code []byte) error {
	names, err := meter.Exports(code)
	if err != nil {
		return err
	}
	var versions []string
	for _, name := range names {
		if match := versioned.FindStringSubmatch(name); match != nil {
			versions = append(versions, match[1])
		}
	}
	switch {
	case slices.Contains(versions, "v1"):
		return nil
	case len(versions) > 0:
		return fmt.Errorf("it is for WATER %s, and only v1 is supported", versions[0])
	case slices.Contains(names, "wgmux_encode"):
		return errors.New("it is a packet module, not one for WATER; use it with wasm://")
	}
	return errors.New("not a WATER module: it exports no " + exportInit)
}

func checkExports(p *sandbox.Program) error {
	for _, f := range []struct {
		name, typ string
		required  bool
	}{
		{exportInit, ":i", true}, {exportControl, "i:i", true}, {exportStart, ":i", true},
		{exportDial, "i:i", false}, {exportDialFixed, "i:i", false}, {exportAccept, "i:i", false},
		{"_start", ":", false}, {"_initialize", ":", false},
	} {
		if typ := p.Export(f.name); typ == "" && f.required {
			return fmt.Errorf("it does not export %s", f.name)
		} else if typ != "" && typ != f.typ {
			return fmt.Errorf("it exports %s with the wrong type", f.name)
		}
	}
	return nil
}

// A role is one end of a module's connections.
type role struct {
	module *Module
	export string
	config []byte
}

func (m *Module) client(config []byte) (role, error) {
	return m.role("client", config, exportDial, exportDialFixed)
}

// role takes the first of exports that the module has.
func (m *Module) role(name string, config []byte, exports ...string) (role, error) {
	if len(config) > MaxConfig {
		return role{}, m.wrapError(fmt.Errorf("its configuration is larger than the limit of %d KiB", MaxConfig>>10))
	}
	for _, export := range exports {
		if m.program.Export(export) != "" {
			return role{m, export, slices.Clone(config)}, nil
		}
	}
	return role{}, m.wrapError(fmt.Errorf("it cannot be a %s: it does not export %s", name, exports[0]))
}

// retain keeps the compiled code until release. Close calls stop meanwhile.
func (m *Module) retain(stop func()) (release func(), err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.loaded.Err() != nil {
		return nil, errUnloaded
	}
	m.instances.Add(1)
	forget := context.AfterFunc(m.loaded, stop)
	return func() {
		forget()
		m.instances.Done()
	}, nil
}

func (m *Module) wrapError(err error) error { return fmt.Errorf("module %s: %w", m.file, err) }

// Close frees the module. Its connections fail, and its listeners hang up on
// whoever comes; their owners still close them. It may be called again.
func (m *Module) Close() error {
	m.mu.Lock()
	m.unload()
	m.mu.Unlock()
	m.instances.Wait()
	m.free.Do(m.program.Close)
	return nil
}
