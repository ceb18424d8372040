package files

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wgmux/wgmux/internal/testkit/testenv"
)

func TestReadGivesAllOrNothing(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "file")
	content := strings.Repeat("x", 2049)
	testenv.Check(t, os.WriteFile(path, []byte(content), 0o600))
	if data, err := Read(path, len(content)); err != nil || string(data) != content {
		t.Errorf("at the limit: got %d bytes, %v", len(data), err)
	}
	for _, c := range []struct {
		path  string
		limit int
		want  string
	}{
		{path, 2048, "larger than the limit of 2 KiB"},
		{path, 100, "larger than the limit of 100 bytes"},
		{dir, 100, dir},
		{path + ".absent", 100, ".absent"},
	} {
		data, err := Read(c.path, c.limit)
		_, named := errors.AsType[*fs.PathError](err)
		if data != nil || !named || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s, up to %d: got %d bytes, %v; want %q", c.path, c.limit, len(data), err, c.want)
		}
	}
}
