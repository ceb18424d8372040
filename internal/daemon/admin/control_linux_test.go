package admin

import (
	"net"
	"os"
	"path/filepath"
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
	testenv.Check(t, err)
	if info.Mode().Perm() != 0o600 {
		t.Errorf("the mode is %v", info.Mode())
	}
}
