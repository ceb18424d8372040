//go:build unix

package files

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/wgmux/wgmux/internal/testkit/testenv"
)

func TestReplaceKeepsTheFileAsTheUserMadeIt(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "wg0.conf")
	link := filepath.Join(t.TempDir(), "link")
	testenv.Check(t, os.WriteFile(path, []byte("old"), 0o600))
	testenv.Check(t, os.Chmod(path, 0o640))
	testenv.Check(t, os.Symlink(path, link))
	testenv.Check(t, os.WriteFile(filepath.Join(dir, ".wg0.conf.wgmux.tmp"), []byte("what a kill has left"), 0o600))
	owner := os.Geteuid()
	if owner == 0 {
		owner = 1234
		testenv.Check(t, os.Chown(path, owner, owner))
	}
	testenv.Check(t, Replace(link, []byte("new")))
	info := testenv.Must(os.Stat(path))
	if got := string(testenv.Must(os.ReadFile(path))); got != "new" || info.Mode() != 0o640 || int(info.Sys().(*syscall.Stat_t).Uid) != owner {
		t.Errorf("got %q, with %+v", got, info)
	}
	if entries := testenv.Must(os.ReadDir(dir)); len(entries) != 1 {
		t.Errorf("the folder has %v", entries)
	}
}

func TestLockOutlastsReplace(t *testing.T) {
	path := filepath.Join(t.TempDir(), "wg0.conf")
	testenv.Check(t, Create(path, nil))
	held := testenv.Must(Lock(t.Context(), path))
	testenv.Check(t, Replace(path, []byte("new")))
	soon, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := Lock(soon, path); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a second lock: %v", err)
	}
	held.Close()
	testenv.Must(Lock(t.Context(), path)).Close()
}
