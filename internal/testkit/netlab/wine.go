package netlab

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/wgmux/wgmux/internal/testkit/testenv"
)

// A Wine is a folder with programs for Windows, and a Windows to run them in.
type Wine struct {
	// Dir is the programs' working folder.
	Dir string
	t   testing.TB
}

// NewWine builds wgmux.exe, and NAME.test.exe for each of the packages. Call it
// before [New], so that the folder outlasts the hosts' processes.
func NewWine(t testing.TB, testsOf ...string) *Wine {
	t.Helper()
	testenv.Root(t)
	if runtime.GOARCH != "amd64" {
		testenv.Skip(t, "needs amd64")
	}
	for _, name := range []string{"wine", "wineserver", "clang", "lld-link"} {
		testenv.Program(t, name)
	}
	w := &Wine{Dir: t.TempDir(), t: t}
	root := testenv.Must(moduleRoot())
	shim := filepath.Join(root, "internal/testkit/netlab/testdata/wine")
	w.make("clang", "--target=x86_64-pc-windows-msvc", "-c", shim+"/prng.c", "-o", "prng.obj")
	w.make("lld-link", "/machine:x64", "/def:"+shim+"/advapi32.def", "/out:advapi32.lib")
	w.make("lld-link", "/dll", "/noentry", "/out:bcryptprimitives.dll", "prng.obj", "advapi32.lib")

	// Optimising would take longer than the tests do.
	flags := []string{"-overlay", w.writeOverlay(), "-gcflags=all=-N -l -dwarf=false", "-ldflags=-s -w", "-buildvcs=false", "-o", w.Dir + "/"}
	w.make(slices.Concat([]string{"go", "build", "-C", root}, flags, []string{"./cmd/wgmux"})...)
	w.make(slices.Concat([]string{"go", "test", "-C", root, "-c", "-vet=off"}, flags, testsOf)...)
	return w
}

// make gives way to the tests that run meanwhile.
func (w *Wine) make(argv ...string) {
	w.t.Helper()
	cmd := exec.Command("nice", argv...)
	cmd.Dir = w.Dir
	cmd.Env = append(cmd.Environ(), "GOOS=windows", "CGO_ENABLED=0", "GOGC=400")
	if out, err := cmd.CombinedOutput(); err != nil {
		w.t.Fatalf("%s: %v\n%s", strings.Join(argv, " "), err, out)
	}
}

// writeOverlay makes Go's package net do without an option that Wine 8 refuses,
// and that it sets on every UDP socket. Such a build is for tests alone.
func (w *Wine) writeOverlay() string {
	w.t.Helper()
	goRoot := testenv.Must(exec.Command("go", "env", "GOROOT").Output())
	original := filepath.Join(strings.TrimSpace(string(goRoot)), "src/net/fd_windows.go")
	source := testenv.Must(os.ReadFile(original))
	edited := bytes.Replace(source, []byte("windows.SIO_UDP_NETRESET"), []byte("syscall.SIO_UDP_CONNRESET"), 1)
	if bytes.Equal(edited, source) {
		w.t.Fatalf("%s has changed", original)
	}
	overlay := map[string]map[string]string{"Replace": {original: w.Write("fd_windows.txt", string(edited))}}
	return w.Write("overlay.json", string(testenv.Must(json.Marshal(overlay))))
}

// Write makes a file in the folder, and returns its path.
func (w *Wine) Write(name, text string) string {
	w.t.Helper()
	path := filepath.Join(w.Dir, name)
	testenv.Check(w.t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// Boot starts Windows on a host, whose network all programs then have.
func (w *Wine) Boot(h *Host) {
	w.t.Helper()
	testenv.Check(w.t, os.Mkdir(w.Dir+"/prefix", 0o700))
	h.Run(w.shell("wineserver --persistent")...)
	h.Run(w.Command("wineboot --init")...)
	testenv.Check(w.t, os.Rename(w.Dir+"/bcryptprimitives.dll", w.Dir+"/prefix/drive_c/windows/system32/bcryptprimitives.dll"))
}

// Command returns the arguments that run a program, from a line for sh.
func (w *Wine) Command(line string) []string { return w.shell("wine " + line) }

func (w *Wine) shell(line string) []string {
	return []string{
		"env", "-i", "-C", w.Dir, "PATH=" + os.Getenv("PATH"), "HOME=" + w.Dir, "TMPDIR=" + w.Dir, "WINEPREFIX=" + w.Dir + "/prefix",
		"WINEDEBUG=-all", "WINEDLLOVERRIDES=mscoree,mshtml,winemenubuilder.exe=", "sh", "-c", "exec " + line,
	}
}
