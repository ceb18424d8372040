//go:build unix

package files

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

func tryLock(dir string) (lock io.Closer, busy bool, _ error) {
	f, err := os.Open(dir)
	if err != nil {
		return nil, false, err
	}
	if err := unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		f.Close()
		return nil, errors.Is(err, syscall.EWOULDBLOCK), &fs.PathError{Op: "lock", Path: dir, Err: err}
	}
	return f, false, nil
}

func copyAccess(f *os.File, _ string, from fs.FileInfo) error {
	owner := from.Sys().(*syscall.Stat_t)
	return f.Chown(int(owner.Uid), int(owner.Gid))
}
