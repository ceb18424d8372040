package netlab

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/wgmux/wgmux/internal/testkit/testenv"
)

// binariesVariable names a folder that holds "wgmux" and "wireguard-go", for a
// machine that should not build them, such as an emulated one.
const binariesVariable = "WGMUX_TEST_BINARIES"

// Programs are kept in memory, because nothing would remove a shared folder.
var (
	wgmux       = sync.OnceValues(func() ([]byte, error) { return build(".", "github.com/wgmux/wgmux/cmd/wgmux") })
	wireguardGo = sync.OnceValues(func() ([]byte, error) { return build(".", "golang.zx2c4.com/wireguard") })
)

// Wgmux returns the path of the wgmux program: from the folder named by
// $WGMUX_TEST_BINARIES, or else built once for each test binary.
func Wgmux(t testing.TB) string {
	t.Helper()
	return install(t, "wgmux", wgmux)
}

// WireGuardGo does the same for the stock wireguard-go program.
func WireGuardGo(t testing.TB) string {
	t.Helper()
	return install(t, "wireguard-go", wireguardGo)
}

func install(t testing.TB, name string, built func() ([]byte, error)) string {
	t.Helper()
	if dir := os.Getenv(binariesVariable); dir != "" {
		return filepath.Join(dir, name)
	}
	program, err := built()
	testenv.Check(t, err)
	return writeProgram(t, name, program)
}

func writeProgram(t testing.TB, name string, program []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	// A child forked meanwhile would hold the file open: "text file busy".
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	testenv.Check(t, os.WriteFile(path, program, 0o755))
	return path
}

func moduleRoot() (string, error) {
	goMod, err := exec.Command("go", "env", "GOMOD").Output()
	return filepath.Dir(strings.TrimSpace(string(goMod))), err
}

// build compiles a package as the module around a folder has it.
func build(module, pkg string) ([]byte, error) {
	dir, err := os.MkdirTemp("", "netlab")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "program")
	if out, err := exec.Command("go", "build", "-C", module, "-buildvcs=false", "-o", path, pkg).CombinedOutput(); err != nil {
		return nil, fmt.Errorf("build %s: %w\n%s", pkg, err, out)
	}
	return os.ReadFile(path)
}
