// Package modfile reads modules of every kind, and makes and reads their signatures.
package modfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"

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
	code, err := Read(path, sandbox.MaxSize)
	return code, WithoutPath(err)
}

// ReadSignature reads the signature of the module at path.
func ReadSignature(path string) ([]byte, error) {
	signature, err := Read(path+SignatureSuffix, MaxSignatureSize)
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

// Read reads a file of at most limit bytes.
func Read(path string, limit int) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	content, err := io.ReadAll(io.LimitReader(f, int64(limit)+1))
	if err == nil && len(content) > limit {
		return nil, &fs.PathError{Op: "read", Path: path, Err: fmt.Errorf("larger than the limit of %d KiB", limit>>10)}
	}
	return content, err
}

// WithoutPath is for a path that the caller names itself, or must not show.
func WithoutPath(err error) error {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		return e.Err
	}
	return err
}
