// Package sandbox runs WebAssembly that is not trusted, within limits. It
// knows nothing of packets: its callers add the functions of their own ABI.
package sandbox

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"

	"github.com/wgmux/wgmux/internal/wasm/meter"
)

// Limits on every guest.
const (
	// MaxSize is for the module's file.
	MaxSize = 8 << 20
	// MaxMemory is for each instance.
	MaxMemory = 32 << 20

	pageSize = 64 << 10
)

// A Func is a host function.
type Func struct {
	Module, Name string
	// Type has the parameters, a colon and the results, with i for i32 and I for i64.
	Type string
	// Call finds its arguments in stack and leaves its results there. Its
	// context has the values of the one given to [Program.Start].
	Call func(ctx context.Context, in *Instance, stack []uint64)
}

// Options are for [Compile].
type Options struct {
	// Funcs add to the sandbox's WASI functions, and replace those of the same name.
	Funcs []Func
	// CacheDir, if set, keeps compiled code for the next process.
	CacheDir string
	// Logger, which must be set, also takes what guests write to stdout and stderr.
	Logger *slog.Logger
}

// A Program is a compiled module. Its methods may run concurrently.
type Program struct {
	runtime  wazero.Runtime
	cache    wazero.CompilationCache // or nil
	compiled wazero.CompiledModule
	// log is shared by the instances, so that a new one gets no new allowance.
	log *Log
}

// Compile meters and compiles code, and checks that its imports exist.
func Compile(code []byte, o Options) (*Program, error) {
	if len(code) > MaxSize {
		return nil, fmt.Errorf("larger than the limit of %d KiB", MaxSize>>10)
	}
	code, err := meter.Rewrite(code)
	if err != nil {
		return nil, err
	}
	p := &Program{log: NewLog(o.Logger)}
	if err := p.compileCached(code, o); err != nil {
		return nil, err
	}
	if err := p.link(slices.Concat(o.Funcs, wasi, []Func{exhausted})); err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

// compile closes p if it fails.
func (p *Program) compile(code []byte) (err error) {
	config := wazero.NewRuntimeConfig().
		WithCoreFeatures(api.CoreFeaturesV2 &^ api.CoreFeatureSIMD).
		WithMemoryLimitPages(MaxMemory / pageSize).
		WithDebugInfoEnabled(false)
	if p.cache != nil {
		config = config.WithCompilationCache(p.cache)
	}
	p.runtime = wazero.NewRuntimeWithConfig(context.Background(), config)
	defer func() {
		// This is why there are no compilation workers: their panics end the process.
		if r := recover(); r != nil {
			err = fmt.Errorf("the compiler failed: %v", r)
		}
		if err != nil {
			p.Close()
		}
	}()
	p.compiled, err = p.runtime.CompileModule(context.Background(), code)
	return err
}

// link provides the functions that the module imports, and no others.
func (p *Program) link(funcs []Func) error {
	builders := map[string]wazero.HostModuleBuilder{}
	for _, def := range p.compiled.ImportedFunctions() {
		module, name, _ := def.Import()
		f, ok := missingWASI(module, name, typeOf(def))
		if i := slices.IndexFunc(funcs, func(f Func) bool { return f.Module == module && f.Name == name }); i >= 0 {
			f = funcs[i]
		} else if !ok {
			return fmt.Errorf("it imports %q from %q, which the host does not provide", name, module)
		}
		if f.Type != typeOf(def) {
			return fmt.Errorf("it imports %s with the wrong type", name)
		}
		if builders[module] == nil {
			builders[module] = p.runtime.NewHostModuleBuilder(module)
		}
		call := func(ctx context.Context, stack []uint64) {
			in := ctx.Value(instanceKey{}).(*Instance)
			in.Charge(priceHostCall)
			f.Call(ctx, in, stack)
		}
		builders[module].NewFunctionBuilder().WithGoFunction(api.GoFunc(call), def.ParamTypes(), def.ResultTypes()).Export(name)
	}
	for _, b := range builders {
		if _, err := b.Instantiate(context.Background()); err != nil {
			return err
		}
	}
	return nil
}

// typeOf returns the form of [Func.Type].
func typeOf(def api.FunctionDefinition) string {
	letters := strings.NewReplacer(string(rune(api.ValueTypeI32)), "i", string(rune(api.ValueTypeI64)), "I")
	return letters.Replace(string(def.ParamTypes()) + ":" + string(def.ResultTypes()))
}

// Export returns the type of an exported function in the form of [Func.Type],
// or "" if there is none.
func (p *Program) Export(name string) string {
	if def, ok := p.compiled.ExportedFunctions()[name]; ok {
		return typeOf(def)
	}
	return ""
}

// Close frees the compiled code. Close the instances first.
func (p *Program) Close() {
	p.runtime.Close(context.Background())
	if p.cache != nil {
		p.cache.Close(context.Background())
	}
}
