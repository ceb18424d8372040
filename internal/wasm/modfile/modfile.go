// Package modfile reads modules of every kind, and makes and reads their signatures.
package modfile

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"path/filepath"

	"github.com/wgmux/wgmux/internal/host/files"
	"github.com/wgmux/wgmux/internal/wasm/sandbox"
)

const (
	// SignatureSuffix turns the path of a module into that of its signature.
	SignatureSuffix = ".minisig"
	// MaxSignatureSize has room for the longest comments that minisign writes.
	MaxSignatureSize = 16 << 10
)

// ReadCode reads the module at path. Its errors leave the path to the caller.
func ReadCode(path string) ([]byte, error) {
	code, err := files.Read(path, sandbox.MaxSize)
	return code, WithoutPath(err)
}

// ReadSignature reads the signature of the module at path.
func ReadSignature(path string) ([]byte, error) {
	signature, err := files.Read(path+SignatureSuffix, MaxSignatureSize)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("not signed: there is no %s", filepath.Base(path)+SignatureSuffix)
	}
	return signature, err
}

// Admit returns the result of a signature's check, or with allowUnsigned only
// warns of it.
func Admit(distrust error, allowUnsigned bool, logger *slog.Logger) error {
	if distrust == nil || !allowUnsigned {
		return distrust
	}
	logger.Warn("running a module that no trusted key has signed; do this only in development", "reason", distrust)
	return nil
}

// WithoutPath is for a path that the caller names itself, or must not show.
func WithoutPath(err error) error {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		return e.Err
	}
	return err
}
