//go:build !unix

package sandbox

import "io/fs"

// private does not read access lists, so the caller must choose the folder well.
func private(fs.FileInfo) bool { return true }
