//go:build !unix

package admin

// socketFolder is never asked on Windows, which has a pipe.
func socketFolder() string { return "" }
