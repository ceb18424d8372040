package sdnotify

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// listen plays systemd, and returns a function that reads one message.
func listen(t *testing.T, path string) func() string {
	socket, err := net.ListenPacket("unixgram", path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { socket.Close() })
	t.Setenv("NOTIFY_SOCKET", path)
	return func() string {
		buf := make([]byte, 8<<10)
		_ = socket.SetReadDeadline(time.Now().Add(time.Minute))
		n, _, err := socket.ReadFrom(buf)
		if err != nil {
			t.Fatal(err)
		}
		return string(buf[:n])
	}
}

func TestMessages(t *testing.T) {
	for _, path := range []string{filepath.Join(t.TempDir(), "s"), fmt.Sprint("@wgmux-test-", os.Getpid())} {
		next := listen(t, path)
		Ready("serving")
		Status("a\nMAINPID=1\x00")
		Status(strings.Repeat("é", 5000))
		Stopping()
		for _, want := range []string{
			"READY=1\nSTATUS=serving\n", "STATUS=a MAINPID=1 \n", "STATUS=" + strings.Repeat("é", 500) + "\n", "STOPPING=1\n",
		} {
			if got := next(); got != want {
				t.Errorf("%s: got %q, want %q", path, got, want)
			}
		}
	}
}

func TestReloadingHasTheTime(t *testing.T) {
	next := listen(t, filepath.Join(t.TempDir(), "s"))
	before := monotonic().Microseconds()
	Reloading()
	after := monotonic().Microseconds()
	var got int64
	if _, err := fmt.Sscanf(next(), "RELOADING=1\nMONOTONIC_USEC=%d\n", &got); err != nil || got <= 0 || got < before || got > after {
		t.Errorf("got %d (%v), want %d to %d", got, err, before, after)
	}
}
