package files

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/wgmux/wgmux/internal/testkit/testenv"
)

// tempDir lets these tests run under Wine 8, where os.RemoveAll fails.
func tempDir(t *testing.T) string {
	dir := testenv.Must(os.MkdirTemp("", "files"))
	t.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

func TestPrivateFilesAreNotOpenToAll(t *testing.T) {
	dir := tempDir(t)
	for name, write := range map[string]func(string, []byte) error{"created": Create, "written": Write} {
		path := filepath.Join(dir, name)
		testenv.Check(t, write(path, []byte("secret")))
		if OpenToAll(path) {
			t.Errorf("every user can read what was %s", name)
		}
		testenv.Check(t, Replace(path, []byte("another")))
	}
}

func TestWriteOutlastsAReader(t *testing.T) {
	path := filepath.Join(tempDir(t), "state")
	testenv.Check(t, Write(path, []byte("old")))
	reader := testenv.Must(os.Open(path))
	time.AfterFunc(50*time.Millisecond, func() { reader.Close() })
	testenv.Check(t, Write(path, []byte("new")))
	if got := string(testenv.Must(Read(path, 9))); got != "new" {
		t.Errorf("got %q", got)
	}
}
