//go:build !small

package config

import (
	"errors"
	"fmt"
	"os"

	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/wasm"
	"github.com/wgmux/wgmux/wasm/water"
)

// What other packages need of package wasm. They take it from here, so that
// the small build does not link that.
type (
	// ModuleOptions say which modules may run.
	ModuleOptions = wasm.Options
	// A TrustKey is a minisign public key.
	TrustKey = wasm.TrustKey
)

func decodeTrustKey(text string) (TrustKey, bool) {
	k, err := wasm.ParseTrustKey(text)
	return k, err == nil
}

// offeredModule is what messages call an offer's module.
const offeredModule = "offered"

// modules are those that an Env has loaded, by path.
type modules struct {
	packet map[string]*wasm.Module
	water  map[string]*water.Module
}

func (m modules) close() {
	for _, module := range m.packet {
		module.Close()
	}
	for _, module := range m.water {
		module.Close()
	}
}

var wasmScheme = scheme{
	open: true,
	candidate: func(e *Env, l *location) (transport.Candidate, error) {
		module, err := e.module(l.take("module"))
		if err != nil {
			return transport.Candidate{}, err
		}
		return module.Candidate(l.address(), l.params)
	},
	listen: func(e *Env, l *location) (transport.Listener, error) {
		module, err := e.module(l.take("module"))
		if err != nil {
			return nil, err
		}
		return module.Listen(l.address(), l.params)
	},
	offered: (*Env).offeredWasm,
}

func (e *Env) module(path string) (*wasm.Module, error) {
	return loadOnce(e, &e.loaded.packet, path, wasm.Load)
}

func (e *Env) offeredWasm(l *location, code, signature []byte) (transport.Candidate, error) {
	module, err := wasm.Compile(offeredModule, code, signature, e.Modules)
	if err != nil {
		return transport.Candidate{}, err
	}
	e.loaded.packet = map[string]*wasm.Module{offeredModule: module}
	return module.Candidate(l.address(), l.params)
}

// loadOnce loads each file once.
func loadOnce[M any](e *Env, loaded *map[string]*M, path string, load func(string, wasm.Options) (*M, error)) (*M, error) {
	if path == "" {
		return nil, errors.New("needs a module; add ?module=FILE")
	}
	if module := (*loaded)[path]; module != nil {
		return module, nil
	}
	module, err := load(path, e.Modules)
	if err != nil {
		if _, missing := os.Stat(path); missing == nil && !e.Modules.AllowUnsigned {
			if _, refused := wasm.VerifyFile(path, e.Modules.Trust); refused != nil {
				err = fmt.Errorf("%w; get it and its signature from its author, and give --trust that author's key", err)
			}
		}
		return nil, err
	}
	if *loaded == nil {
		*loaded = map[string]*M{}
	}
	(*loaded)[path] = module
	return module, nil
}
