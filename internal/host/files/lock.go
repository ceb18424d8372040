package files

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"time"
)

// Lock waits until no other process holds the folder of a file, and holds it until
// Close or the end of this process. A lock on the file would not survive [Replace].
func Lock(ctx context.Context, path string) (io.Closer, error) {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return nil, err
	}
	dir := filepath.Dir(path)
	for {
		lock, busy, err := tryLock(dir)
		if !busy {
			return lock, err
		}
		select {
		case <-ctx.Done():
			return nil, fmt.Errorf("waiting for another program to finish in %s: %w", dir, context.Cause(ctx))
		case <-time.After(10 * time.Millisecond):
		}
	}
}
