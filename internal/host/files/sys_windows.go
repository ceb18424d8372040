package files

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/windows"
)

// tryLock opens a file that it shares with nobody, since a folder cannot be locked.
func tryLock(dir string) (lock io.Closer, busy bool, _ error) {
	path := filepath.Join(dir, ".wgmux.lock")
	name, err := windows.UTF16PtrFromString(path)
	if err != nil {
		return nil, false, err
	}
	handle, err := windows.CreateFile(name, windows.GENERIC_WRITE, 0, nil, windows.OPEN_ALWAYS, windows.FILE_ATTRIBUTE_HIDDEN, 0)
	if err != nil {
		return nil, errors.Is(err, windows.ERROR_SHARING_VIOLATION), &fs.PathError{Op: "lock", Path: path, Err: err}
	}
	return os.NewFile(uintptr(handle), path), false, nil
}

// copyOwner leaves access to the folder's rules.
func copyOwner(*os.File, fs.FileInfo) error { return nil }
