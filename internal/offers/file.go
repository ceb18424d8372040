package offers

import (
	"bytes"
	"fmt"
	"os"

	"github.com/wgmux/wgmux/internal/host/files"
)

// readFile reads only a plain file, since opening a pipe would hang.
func readFile(path string, limit int) ([]byte, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a plain file", path)
	}
	return files.Read(path, limit)
}

// writeFile replaces a file in one step, with mode 0600. It leaves one that is
// right alone, since a router's flash wears out.
func writeFile(path string, data []byte) error {
	if old, err := readFile(path, len(data)); err == nil && bytes.Equal(old, data) {
		return nil
	}
	if info, err := os.Lstat(path); err == nil && info.IsDir() {
		_ = os.RemoveAll(path) // else the write says why not
	}
	return files.Write(path, data)
}

func makePrivate(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return os.Chmod(dir, 0o700)
}
