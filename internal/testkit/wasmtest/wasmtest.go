// Package wasmtest builds modules for tests, so that no binary need be kept
// beside its source.
package wasmtest

import (
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
)

// Build compiles the module in the Go package with the given import path into
// dir, and returns the file's path. It needs the go command.
func Build(dir, importPath string) (string, error) {
	file := filepath.Join(dir, path.Base(importPath)+".wasm")
	cmd := exec.Command("go", "build", "-buildmode=c-shared", "-buildvcs=false", "-trimpath", "-o", file, importPath)
	cmd.Env = append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm", "GOFLAGS=")
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building %s: %w\n%s", importPath, err, output)
	}
	return file, nil
}
