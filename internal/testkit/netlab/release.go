package netlab

import (
	"bytes"
	"os/exec"
	"strings"
	"testing"

	"github.com/wgmux/wgmux/internal/testkit/testenv"
)

// WgmuxAt builds the program as it was at a commit, and returns its path. It
// skips the test where the source came without that history.
func WgmuxAt(t testing.TB, commit string) string {
	t.Helper()
	git := testenv.Program(t, "git")
	tar := testenv.Program(t, "tar")
	root, err := moduleRoot()
	testenv.Check(t, err)

	var complaint strings.Builder
	archive := exec.Command(git, "-C", root, "archive", commit)
	archive.Stderr = &complaint
	files, err := archive.Output()
	if err != nil {
		testenv.Skip(t, "needs the commit "+commit+" in git's history: "+strings.TrimSpace(complaint.String()))
	}
	source := t.TempDir()
	unpack := exec.Command(tar, "-xf", "-", "-C", source)
	unpack.Stdin = bytes.NewReader(files)
	unpack.Stderr = t.Output()
	testenv.Check(t, unpack.Run())
	program, err := build(source, "./cmd/wgmux")
	testenv.Check(t, err)
	return writeProgram(t, "wgmux", program)
}
