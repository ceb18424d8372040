// Package testenv lets a test ask for what a plain Go installation lacks, and
// has the helpers that the tests of many packages need.
package testenv

import (
	"os"
	"os/exec"
	"runtime"
	"testing"
)

// Skip skips the test, unless WGMUX_NO_SKIP is set, as in CI: then it fails.
func Skip(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("WGMUX_NO_SKIP") != "" {
		t.Fatalf("WGMUX_NO_SKIP is set, but this test %s", reason)
	}
	t.Skip(reason)
}

// Root skips the test unless it runs as root on Linux.
func Root(t testing.TB) {
	t.Helper()
	if runtime.GOOS != "linux" || os.Geteuid() != 0 {
		Skip(t, "needs root on Linux")
	}
}

// Program returns the path of a program, or skips the test.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Skip(t, "needs the program "+name)
	}
	return path
}
