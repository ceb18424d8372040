package files

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// Replace is [Write] for a file of the user's, whose folder the caller has
// locked. It keeps the mode and the owner, and follows a symbolic link.
func Replace(path string, data []byte) error {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	old, err := os.Stat(path)
	if err != nil {
		return err
	}
	// A fixed name, so that what a kill leaves is gone after the next change.
	temp := filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".wgmux"+TempSuffix)
	if err := os.Remove(temp); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	f, err := createPrivate(temp)
	if err != nil {
		return err
	}
	if err := errors.Join(copyAccess(f, path, old), f.Chmod(old.Mode().Perm())); err != nil {
		f.Close()
		os.Remove(temp)
		return err
	}
	return finish(f, path, data)
}
