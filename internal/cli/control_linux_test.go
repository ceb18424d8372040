package cli

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/wgmux/wgmux/internal/daemon/admin"
	"github.com/wgmux/wgmux/internal/testkit/testenv"
)

func TestControlSocketRefusesOtherUsers(t *testing.T) {
	testenv.Root(t)
	// A folder that all may write to, so that only the socket's own mode guards it.
	dir, err := os.MkdirTemp("", "wgmux")
	testenv.Check(t, err)
	defer os.RemoveAll(dir)
	testenv.Check(t, os.Chmod(dir, 0o777))
	program, err := os.ReadFile("/proc/self/exe")
	testenv.Check(t, err)
	wgmux := filepath.Join(dir, "wgmux")
	path := filepath.Join(dir, "c.sock")
	testenv.Check(t, os.WriteFile(wgmux, program, 0o700))
	testenv.Check(t, os.Chmod(wgmux, 0o755))

	stop, err := admin.Start(admin.Settings{Control: path, Status: func() admin.Report { return admin.Report{MTU: 1234} }})
	testenv.Check(t, err)
	defer stop()
	free, err := testenv.FreeAddress()
	testenv.Check(t, err)
	for _, command := range []string{"status", "relay --forward 127.0.0.1:9 --listen udp://" + free} {
		cmd := exec.CommandContext(t.Context(), wgmux, append(strings.Fields(command), "--control", path)...)
		cmd.Dir = dir
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
		if out, err := cmd.CombinedOutput(); err == nil || !bytes.Contains(out, []byte("belongs to another user")) {
			t.Errorf("%s as another user: %v: %s", command, err, out)
		}
	}
	if r, err := admin.AskStatus(t.Context(), path); err != nil || r.MTU != 1234 {
		t.Errorf("the owner got %+v, %v", r, err)
	}
}
