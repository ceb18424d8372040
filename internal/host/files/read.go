package files

import (
	"fmt"
	"io"
	"io/fs"
	"os"
)

// Read returns all of a file, which may be a pipe, or fails if that is more
// than limit bytes. Every error is an [fs.PathError].
func Read(path string, limit int) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, int64(limit)+1))
	if err == nil && len(data) > limit {
		err = &fs.PathError{Op: "read", Path: path, Err: fmt.Errorf("larger than the limit of %s", size(limit))}
	}
	if err != nil {
		clear(data) // it may hold a key
		return nil, err
	}
	return data, nil
}

func size(bytes int) string {
	if bytes%1024 == 0 {
		return fmt.Sprintf("%d KiB", bytes/1024)
	}
	return fmt.Sprintf("%d bytes", bytes)
}
