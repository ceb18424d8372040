package wgdevice

import (
	"errors"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"golang.zx2c4.com/wireguard/wgctrl/wgtypes"

	"github.com/wgmux/wgmux/internal/testkit/testenv"
)

// A stopped wireguard-go is a socket that takes connections and never answers.
func TestSilentInterface(t *testing.T) {
	testenv.Root(t)
	const dir = "/var/run/wireguard"
	name := "silent" + strconv.Itoa(os.Getpid())
	if err := os.MkdirAll(dir, 0o755); err != nil {
		t.Fatal(err)
	}
	daemon, err := net.ListenUnix("unix", &net.UnixAddr{Name: filepath.Join(dir, name+".sock")})
	if err != nil {
		t.Fatal(err)
	}
	defer daemon.Close()

	usual := patience
	patience = 50 * time.Millisecond
	_, first := Read(name)
	_, second := Read(name)
	for _, err := range []error{first, second, Configure(name, wgtypes.Config{})} {
		if !errors.Is(err, ErrSilent) {
			t.Errorf("got %v, want %v", err, ErrSilent)
		}
	}

	// Only one call is left waiting, so the second request is the next Read's.
	patience = usual
	go func() {
		for requests := 0; ; {
			conn, err := daemon.Accept()
			if err != nil {
				return
			}
			if n, _ := conn.Read(make([]byte, 64)); n > 0 { // wg(8) lists interfaces by connecting to each
				requests++
				_, _ = conn.Write([]byte("listen_port=" + strconv.Itoa(requests) + "\nerrno=0\n\n")) // Read reports a failure
			}
			conn.Close()
		}
	}()
	if device, err := Read(name); err != nil || device.ListenPort != 2 {
		t.Errorf("once it answers: %+v, %v", device, err)
	}
}
