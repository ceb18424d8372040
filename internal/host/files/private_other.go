//go:build !windows

package files

import "os"

// PrivacyAdvice says how to shut other users out of a file.
const PrivacyAdvice = "run chmod 600 on it"

// OpenToAll reports whether every user may read a file.
func OpenToAll(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().Perm()&0o004 != 0
}

// System returns the place of a folder that only the administrator may write.
func System(unixPath string) string { return unixPath }

func createPrivate(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
}

func rename(from, to string) error { return os.Rename(from, to) }
