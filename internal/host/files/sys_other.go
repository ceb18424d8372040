//go:build !unix && !windows

package files

import (
	"errors"
	"io"
	"io/fs"
	"os"
)

func tryLock(string) (lock io.Closer, busy bool, _ error) { return nil, false, errors.ErrUnsupported }

func copyAccess(*os.File, string, fs.FileInfo) error { return nil }
