// Package files reads a file up to a limit, and replaces one in one step, so
// that a crash leaves the old content or the new.
package files

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
)

// TempSuffix ends the name of what a crash may leave beside the file.
const TempSuffix = ".tmp"

// Create writes a new file for its owner alone, and fails if the name is taken. After
// any other failure, it leaves no file.
func Create(path string, data []byte) error {
	f, err := createPrivate(path)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	if err = errors.Join(err, f.Sync(), f.Close()); err != nil {
		os.Remove(path)
	}
	return err
}

// Write replaces the file at path with one for its owner alone. Its folder must exist.
func Write(path string, data []byte) error {
	f, err := createPrivate(filepath.Join(filepath.Dir(path), "."+rand.Text()[:12]+TempSuffix))
	if err != nil {
		return err
	}
	return finish(f, path, data)
}

// finish fills a new temporary file, and moves it to path.
func finish(f *os.File, path string, data []byte) error {
	defer os.Remove(f.Name())
	_, err := f.Write(data)
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	if err := rename(f.Name(), path); err != nil {
		return err
	}
	// So that files reach the disk in order. Not every system can do this.
	if dir, err := os.Open(filepath.Dir(path)); err == nil {
		_ = dir.Sync()
		dir.Close()
	}
	return nil
}
