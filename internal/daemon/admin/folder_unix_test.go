//go:build unix

package admin

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/wgmux/wgmux/internal/testkit/testenv"
)

func TestThePrivateFolderIsNoneThatOthersControl(t *testing.T) {
	shared := t.TempDir()
	decoy := func(suffix string) string {
		return filepath.Join(shared, fmt.Sprintf("wgmux-%d-%s", os.Geteuid(), suffix))
	}
	target := filepath.Join(shared, "target")
	for _, dir := range []string{target, decoy("!open")} {
		testenv.Check(t, os.Mkdir(dir, 0o700))
	}
	testenv.Check(t, os.Chmod(decoy("!open"), 0o777))
	testenv.Check(t, os.Symlink(target, decoy("!link")))
	testenv.Check(t, os.WriteFile(decoy("!file"), nil, 0o700))
	if os.Geteuid() == 0 {
		testenv.Check(t, os.Mkdir(decoy("!foreign"), 0o700))
		testenv.Check(t, os.Chown(decoy("!foreign"), 1, 1))
	}
	dir := privateFolder(shared)
	if fresh, _ := filepath.Match(decoy("[0-9]*"), dir); !fresh {
		t.Errorf("it takes %q", dir)
	}
	if again := privateFolder(shared); again != dir {
		t.Errorf("it takes %q, and then %q", dir, again)
	}
}
