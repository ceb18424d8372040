package files

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/wgmux/wgmux/internal/testkit/testenv"
)

func TestReplacesWithAPrivateFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	testenv.Check(t, os.WriteFile(path, []byte("old and longer"), 0o644))
	testenv.Check(t, Write(path, []byte("new")))
	if got := testenv.Must(os.ReadFile(path)); string(got) != "new" {
		t.Errorf("the file holds %q", got)
	}
	if mode := testenv.Must(os.Stat(path)).Mode(); mode != 0o600 && runtime.GOOS != "windows" {
		t.Errorf("the mode is %v", mode)
	}
}

func TestFailureLeavesNothing(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "folder")
	testenv.Check(t, os.Mkdir(path, 0o700))
	if Write(path, []byte("new")) == nil {
		t.Error("a folder was replaced")
	}
	if entries := testenv.Must(os.ReadDir(dir)); len(entries) != 1 {
		t.Errorf("left behind: %v", entries)
	}
}
