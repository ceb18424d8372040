//go:build unix

package admin

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
)

// socketFolder returns the folder under which this user's control socket is.
func socketFolder() string {
	if runtime.GOOS == "linux" && os.Geteuid() == 0 {
		return "/run"
	}
	cache, _ := os.UserCacheDir()
	named := []string{os.Getenv("XDG_RUNTIME_DIR"), cache}
	for _, dir := range named {
		if isOwn(dir) {
			return dir
		}
	}
	// Not $TMPDIR, which "wgmux status" may not share.
	return cmp.Or(privateFolder("/tmp"), named[0], named[1], "/run")
}

// isOwn reports whether dir is this user's, or else the nearest that exists above it.
func isOwn(dir string) bool {
	for ; filepath.IsAbs(dir) && dir != "/"; dir = filepath.Dir(dir) {
		if info, err := os.Stat(dir); err == nil {
			return owns(info)
		}
	}
	return false
}

func owns(info fs.FileInfo) bool { return int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid() }

// privateFolder finds or makes this user's folder in one that all may write to,
// or returns "". Its name is random, since another user could take a fixed one first.
func privateFolder(shared string) string {
	pattern := fmt.Sprintf("wgmux-%d-*", os.Geteuid())
	found, _ := filepath.Glob(filepath.Join(shared, pattern))
	for _, dir := range found {
		if info, err := os.Lstat(dir); err == nil && info.Mode()&(fs.ModeType|fs.ModePerm) == fs.ModeDir|0o700 && owns(info) {
			return dir
		}
	}
	dir, _ := os.MkdirTemp(shared, pattern)
	return dir
}
