package sandbox

import (
	"bytes"
	"encoding/binary"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	a "github.com/wgmux/wgmux/internal/testkit/asm"
)

// run compiles a module, calls its export f, and returns the result and the log.
func run(t *testing.T, m a.Module, cacheDir string) (in *Instance, result uint32, log string) {
	t.Helper()
	var logged bytes.Buffer
	p, err := Compile(m.Bytes(), Options{CacheDir: cacheDir, Logger: slog.New(slog.NewTextHandler(&logged, nil))})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Close)
	if in, err = p.Start(t.Context()); err != nil {
		t.Fatal(err)
	}
	values := []uint64{0}
	if err := in.Call(in.Function("f"), values); err != nil {
		t.Fatal(err)
	}
	return in, uint32(values[0]), logged.String()
}

func constant(n int32) a.Module {
	return a.Module{Pages: 1, Funcs: []a.Func{{Name: "f", Type: ":i", Body: a.Const(n)}}}
}

func TestNoFileSocketOrEnvironment(t *testing.T) {
	t.Setenv("SECRET", "x")
	for _, c := range []struct {
		name      string
		arguments []int32
		errno     uint32
	}{
		{"fd_prestat_get", []int32{3, 0}, errnoBadFile},
		{"fd_read", []int32{0, 0, 0, 0}, errnoBadFile},
		{"fd_write", []int32{3, 0, 0, 0}, errnoBadFile},
		{"path_unlink_file", []int32{3, 0, 0}, errnoNoSys},
		{"sock_accept", []int32{3, 0, 0}, errnoNoSys},
		{"environ_sizes_get", []int32{0, 4}, errnoSuccess},
		{"args_sizes_get", []int32{0, 4}, errnoSuccess},
	} {
		in, errno, _ := run(t, a.Module{
			Pages:   1,
			Imports: []a.Func{{From: WASI, Name: c.name, Type: strings.Repeat("i", len(c.arguments)) + ":i"}},
			Funcs:   []a.Func{{Name: "f", Type: ":i", Body: a.Seq(a.Const(c.arguments...), a.Call(0))}},
		}, "")
		if written, _ := in.Memory(0, 8); errno != c.errno || binary.LittleEndian.Uint64(written) != 0 {
			t.Errorf("%s: got errno %d and %x, want %d and zeros", c.name, errno, written, c.errno)
		}
	}
}

func TestLogRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out bytes.Buffer
		log := NewLog(slog.New(slog.NewTextHandler(&out, nil)))
		for range 600 {
			log.Print(slog.LevelInfo, "x")
			time.Sleep(100 * time.Millisecond)
		}
		if lines := strings.Count(out.String(), "\n"); lines != logBurst+5 || !strings.Contains(out.String(), "skipped=99") {
			t.Errorf("%d lines in a minute:\n%s", lines, &out)
		}
	})
}

func TestText(t *testing.T) {
	if got := Text([]byte("a\x1b[2J\r\u202eb" + strings.Repeat("c", 999))); !strings.HasPrefix(got, "a [2J  bc") || len(got) > maxLine {
		t.Errorf("got %q", got)
	}
}

func cachedFiles(t *testing.T, dir string) (files []string) {
	err := filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			files = append(files, path)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func TestCache(t *testing.T) {
	if runtime.GOARCH != "amd64" && runtime.GOARCH != "arm64" {
		t.Skip("modules are interpreted here")
	}
	dir := filepath.Join(t.TempDir(), "cache")
	run(t, constant(5), dir)
	files := cachedFiles(t, dir)
	if len(files) != 1 {
		t.Fatalf("the cache holds %q", files)
	}
	before, _ := os.Stat(files[0])
	_, result, log := run(t, constant(5), dir)
	if after, _ := os.Stat(files[0]); result != 5 || log != "" || !os.SameFile(before, after) {
		t.Errorf("the entry was not used: result %d, log %q", result, log)
	}

	if err := os.Truncate(files[0], before.Size()/2); err != nil {
		t.Fatal(err)
	}
	if _, result, log := run(t, constant(5), dir); result != 5 || !strings.Contains(log, "without the cache") {
		t.Errorf("with a damaged entry: result %d, log %q", result, log)
	}
	if _, _, log := run(t, constant(5), dir); log != "" {
		t.Errorf("the damage stayed: %s", log)
	}

	if err := os.WriteFile(filepath.Join(dir, "not ours"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for i := range int32(maxCached + 3) {
		run(t, constant(i), dir)
	}
	if n := len(cachedFiles(t, dir)); n != maxCached+1 {
		t.Errorf("%d files are left, want %d and the stranger", n, maxCached)
	}
}

func TestCacheMustBePrivate(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("access lists are not checked")
	}
	dir := t.TempDir()
	if err := os.Chmod(dir, 0o777); err != nil {
		t.Fatal(err)
	}
	if _, _, log := run(t, constant(1), dir); !strings.Contains(log, "other users can write") || len(cachedFiles(t, dir)) > 0 {
		t.Errorf("a shared folder was used; log %q", log)
	}
}
