package config

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"path/filepath"
	"strings"

	"github.com/wgmux/wgmux/internal/host/files"
)

// maxKeyFile has room for the longest comment that minisign writes.
const maxKeyFile = 16 << 10

// ParseTrustKey reads a key, or the file that holds one. The error never quotes
// s, which may be a secret key given by mistake.
func ParseTrustKey(s string) (TrustKey, error) {
	if k, ok := decodeTrustKey(strings.TrimSpace(s)); ok {
		return k, nil
	}
	text, err := files.Read(s, maxKeyFile)
	if named, ok := errors.AsType[*fs.PathError](err); ok {
		return TrustKey{}, fmt.Errorf(`not a minisign public key (56 characters, from "RW"), nor a file that can be read: %w`, named.Err)
	}
	if k, ok := decodeTrustKey(string(text)); ok {
		return k, nil
	}
	return TrustKey{}, errors.New("the file does not hold a minisign public key; its name usually ends in .pub")
}

// NewModuleOptions trusts keys, which [ParseTrustKey] reads, and keeps compiled
// modules in stateDir unless that is empty.
func NewModuleOptions(keys []string, stateDir string, log *slog.Logger) (ModuleOptions, error) {
	o := ModuleOptions{Logger: log}
	if stateDir != "" {
		o.CacheDir = filepath.Join(stateDir, "cache")
	}
	for _, s := range keys {
		key, err := ParseTrustKey(s)
		if err != nil {
			return ModuleOptions{}, err
		}
		o.Trust = append(o.Trust, key)
	}
	return o, nil
}
