package config

import (
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/wgmux/wgmux/transport"
	"github.com/wgmux/wgmux/wasm"
	"github.com/wgmux/wgmux/wasm/water"
)

const (
	// inlineConfig is the parameter that carries a WATER module's configuration,
	// in URL-safe base64. It is not config=, so nothing can take it for a path.
	inlineConfig     = "config64"
	maxOfferedConfig = 4 << 10
)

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
	if err := errors.Join(os.WriteFile(path, code, 0o600), os.WriteFile(path+wasm.SignatureSuffix, signature, 0o600)); err != nil {
		return c, err
	}
	module, err := loadOnce(e, &e.loadedWater, path, water.Load)
	if err != nil {
		return c, err
	}
	return module.Candidate(l.address(), config)
}
