//go:build !small

package config

import (
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/wgmux/wgmux/internal/host/files"
	"github.com/wgmux/wgmux/internal/wasm/modfile"
	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/wasm/water"
)

const maxOfferedConfig = 4 << 10

var waterScheme = scheme{
	client: []string{"module", "config"}, server: []string{"module", "config"},
	candidate: func(e *Env, l *location) (transport.Candidate, error) {
		module, config, err := e.waterModule(l)
		if err != nil {
			return transport.Candidate{}, err
		}
		return module.Candidate(l.address(), config)
	},
	listen: func(e *Env, l *location) (transport.Listener, error) {
		module, config, err := e.waterModule(l)
		if err != nil {
			return nil, err
		}
		return module.Listen(l.address(), config)
	},
	offered: (*Env).offeredWater, embed: (*location).inline,
}

func (e *Env) waterModule(l *location) (module *water.Module, config []byte, err error) {
	if config, err = waterConfig(l); err != nil {
		return nil, nil, err
	}
	module, err = loadOnce(e, &e.loaded.water, l.take("module"), water.Load)
	return module, config, err
}

// waterConfig takes config= from l, and returns nil if there is none.
func waterConfig(l *location) (config []byte, err error) {
	if !l.params.Has("config") {
		return nil, nil
	}
	config, err = files.Read(l.take("config"), water.MaxConfig)
	if err != nil {
		// Without the path, which may be the configuration itself, given by mistake.
		return nil, fmt.Errorf("config= must name a file that can be read: %w", errors.Unwrap(err))
	}
	return config, nil
}

// inline replaces config= with what that file holds.
func (l *location) inline() error {
	if !l.params.Has("config") {
		return nil
	}
	config, err := waterConfig(l)
	if err == nil && len(config) > maxOfferedConfig {
		err = fmt.Errorf("an offer's config= may have at most %d bytes", maxOfferedConfig)
	}
	l.params.Set(inlineConfig, base64.RawURLEncoding.EncodeToString(config))
	return err
}

func (e *Env) offeredWater(l *location, code, signature []byte) (c transport.Candidate, err error) {
	var config []byte // nil means that the module finds no file
	if l.params.Has(inlineConfig) {
		if config, err = base64.RawURLEncoding.DecodeString(l.take(inlineConfig)); err != nil {
			return c, errors.New("its configuration is not in base64")
		}
	}
	// Package water loads only files, and checks the signature itself.
	dir, err := os.MkdirTemp("", "wgmux")
	if err != nil {
		return c, err
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, offeredModule)
	if err := errors.Join(os.WriteFile(path, code, 0o600), os.WriteFile(path+modfile.SignatureSuffix, signature, 0o600)); err != nil {
		return c, err
	}
	module, err := loadOnce(e, &e.loaded.water, path, water.Load)
	if err != nil {
		return c, err
	}
	return module.Candidate(l.address(), config)
}
