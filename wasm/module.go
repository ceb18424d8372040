package wasm

import (
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/url"
	"path/filepath"
	"slices"
	"sync"

	"github.com/wgmux/wgmux/internal/wasm/abi"
	"github.com/wgmux/wgmux/internal/wasm/modfile"
	"github.com/wgmux/wgmux/internal/wasm/sandbox"
	"github.com/wgmux/wgmux/transport"
)

// Options say which modules may run, and how. With the zero value none may.
type Options struct {
	// Trust has the keys whose modules may run.
	Trust []TrustKey
	// AllowUnsigned is for development: it runs a module whatever its
	// signature, and logs a warning where that would have been refused.
	AllowUnsigned bool
	// CacheDir, if set, keeps native code for the next process. It is not used
	// if others can write to it. That is not checked on Windows.
	CacheDir string
	// Logger takes warnings and what the module prints. It may be nil.
	Logger *slog.Logger
}

// A Module is a compiled disguise. Its methods may run concurrently.
type Module struct {
	file    string // without its folder
	program *sandbox.Program
	// events has an allowance of its own, so that a module cannot talk over it.
	events *sandbox.Log

	mu      sync.Mutex
	engines map[*engine]struct{} // nil once closed
}

// Load checks the module at path against the signature at path +
// ".minisig", and only then compiles it. That takes a second or two for
// a module in Go that is not in the cache.
func Load(path string, o Options) (_ *Module, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("module %s: %w", path, err)
		}
	}()
	code, err := modfile.ReadCode(path)
	if err != nil {
		return nil, err
	}
	_, distrust := verifyFile(code, path, o.Trust)
	return compile(filepath.Base(path), code, distrust, o)
}

// VerifyFile makes the check of [Load] alone.
func VerifyFile(path string, trust []TrustKey) (Signature, error) {
	var s Signature
	code, err := modfile.ReadCode(path)
	if err == nil {
		s, err = verifyFile(code, path, trust)
	}
	if err != nil {
		return Signature{}, fmt.Errorf("module %s: %w", path, err)
	}
	return s, nil
}

func verifyFile(code []byte, path string, trust []TrustKey) (Signature, error) {
	signature, err := modfile.ReadSignature(path)
	if err != nil {
		return Signature{}, err
	}
	return Verify(code, signature, trust)
}

// Candidate returns a candidate that speaks the module's disguise to a
// "host:port" address. The module sees all of config, and may refuse it. Each
// path that is dialled has an instance of the module to itself.
func (m *Module) Candidate(address string, config url.Values) (transport.Candidate, error) {
	settings := flatten(config)
	trial, err := m.start(abi.Client, settings)
	if err != nil {
		return transport.Candidate{}, err
	}
	trial.close()
	name := "wasm://" + address + "?module=" + url.QueryEscape(m.file)
	return transport.CodecCandidate(name, address, trial.overhead, func(w transport.Wire) (transport.Codec, error) {
		e, err := m.start(abi.Client, settings)
		if err != nil {
			return nil, err
		}
		return e.dial(w)
	}), nil
}

// Listen serves the module's disguise on a "host:port" address, with one
// instance for all clients.
func (m *Module) Listen(address string, config url.Values) (transport.Listener, error) {
	e, err := m.start(abi.Relay, flatten(config))
	if err != nil {
		return nil, err
	}
	l, err := transport.ListenCodec(address, e.accept)
	if err != nil {
		e.close()
		return nil, err
	}
	return listener{l, l.(transport.SocketOwner), e}, nil
}

type listener struct {
	transport.Listener
	transport.SocketOwner
	engine *engine
}

func (l listener) Close() error {
	defer l.engine.close()
	return l.Listener.Close()
}

// flatten returns keys and values in turn, in the order of the keys.
func flatten(config url.Values) (settings [][]byte) {
	for _, key := range slices.Sorted(maps.Keys(config)) {
		for _, value := range config[key] {
			settings = append(settings, []byte(key), []byte(value))
		}
	}
	return settings
}

func (m *Module) start(role uint32, settings [][]byte) (*engine, error) {
	e := &engine{module: m, role: role, settings: settings}
	e.mu.Lock() // so that Close waits for the instance
	defer e.mu.Unlock()
	m.mu.Lock()
	if m.engines == nil {
		m.mu.Unlock()
		return nil, m.wrapError(net.ErrClosed)
	}
	m.engines[e] = struct{}{}
	m.mu.Unlock()

	var err error
	if e.instance, e.overhead, err = newInstance(m.program, role, settings); err != nil {
		m.forget(e)
		return nil, m.wrapError(err)
	}
	return e, nil
}

func (m *Module) forget(e *engine) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.engines, e)
}

func (m *Module) wrapError(err error) error { return fmt.Errorf("module %s: %w", m.file, err) }

// Close frees the module. Its paths fail, and its listeners answer no more;
// their owners still close them. It may be called again.
func (m *Module) Close() error {
	m.mu.Lock()
	engines := m.engines
	m.engines = nil
	m.mu.Unlock()
	if engines == nil {
		return nil
	}
	for e := range engines {
		e.close()
	}
	m.program.Close()
	return nil
}
