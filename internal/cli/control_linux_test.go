package cli

import (
	"bytes"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/wgmux/wgmux/internal/testkit/testenv"
)

func TestControlSocketIsPrivateFromItsBirth(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0))
	path := filepath.Join(t.TempDir(), "c.sock")
	l, err := (&net.ListenConfig{Control: bornPrivate}).Listen(t.Context(), "unix", path)
	testenv.Check(t, err)
	defer l.Close()
	info, err := os.Stat(path)
	if testenv.Check(t, err); info.Mode().Perm() != 0o600 {
		t.Errorf("the mode is %v", info.Mode())
	}
}

func TestControlSocketRefusesOtherUsers(t *testing.T) {
	testenv.Root(t)
	// A folder that all may write to, so that only the socket's own mode guards it.
	dir, err := os.MkdirTemp("", "wgmux")
	testenv.Check(t, err)
	defer os.RemoveAll(dir)
	testenv.Check(t, os.Chmod(dir, 0o777))
	program, err := os.ReadFile("/proc/self/exe")
	testenv.Check(t, err)
	wgmux, path := filepath.Join(dir, "wgmux"), filepath.Join(dir, "c.sock")
	testenv.Check(t, os.WriteFile(wgmux, program, 0o700))
	testenv.Check(t, os.Chmod(wgmux, 0o755))

	stop, err := serveControl(path, slog.New(slog.DiscardHandler), statusRoutes(func() report { return report{MTU: 1234} }))
	testenv.Check(t, err)
	defer stop()
	free, err := freeAddress()
	testenv.Check(t, err)
	for _, command := range []string{"status", "relay --forward 127.0.0.1:9 --listen udp://" + free} {
		cmd := exec.CommandContext(t.Context(), wgmux, append(strings.Fields(command), "--control", path)...)
		cmd.Dir, cmd.SysProcAttr = dir, &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
		if out, err := cmd.CombinedOutput(); err == nil || !bytes.Contains(out, []byte("belongs to another user")) {
			t.Errorf("%s as another user: %v: %s", command, err, out)
		}
	}
	if r, err := askStatus(t.Context(), path); err != nil || r.MTU != 1234 {
		t.Errorf("the owner got %+v, %v", r, err)
	}
}
