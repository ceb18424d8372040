package wgquick

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// A Tunnel is the right to set an interface up and take it down.
type Tunnel struct {
	name     string
	record   string // the derived config, which exists while anything is left to undo
	lock     *os.File
	recorded bool   // by this process
	guard    *Guard // what is in force

	hurried context.Context // ends at Hurry
	hurry   context.CancelFunc
}

// A busyError says that another process has the tunnel.
type busyError struct {
	name string
	pid  int // zero if it is in another PID namespace
}

func (e *busyError) Error() string {
	return fmt.Sprintf(`"wgmux up" is running %s (pid %d); "wgmux down %[1]s" stops it`, e.name, e.pid)
}

// namespace keeps folders apart, since each has interfaces of its own.
func namespace() uint64 {
	var net unix.Stat_t
	_ = unix.Stat("/proc/self/ns/net", &net) // else there is only one
	return net.Ino
}

func runDir() string { return fmt.Sprint("/run/wgmux/up-", namespace()) }

// Claim locks an interface's name until [Tunnel.Release], or the process's end.
func Claim(name string) (*Tunnel, error) {
	dir := runDir()
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	lock, err := os.OpenFile(filepath.Join(dir, name+".lock"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	// Unlike flock(2), this kind of lock names its holder.
	whole := unix.Flock_t{Type: unix.F_WRLCK}
	if err = unix.FcntlFlock(lock.Fd(), unix.F_SETLK, &whole); err == nil {
		t := &Tunnel{name: name, record: filepath.Join(dir, name+".conf"), lock: lock}
		t.hurried, t.hurry = context.WithCancel(context.Background())
		return t, nil
	}
	defer lock.Close()
	if (errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EACCES)) && unix.FcntlFlock(lock.Fd(), unix.F_GETLK, &whole) == nil {
		return nil, &busyError{name, int(whole.Pid)}
	}
	return nil, fmt.Errorf("locking %s: %w", lock.Name(), err)
}

// Seize is [Claim], but asks a process that has the tunnel to stop, and waits.
func Seize(ctx context.Context, name string) (t *Tunnel, stopped bool, err error) {
	for {
		t, err = Claim(name)
		busy, ok := errors.AsType[*busyError](err)
		if !ok {
			return t, stopped, err
		}
		if !stopped && (busy.pid <= 0 || unix.Kill(busy.pid, unix.SIGTERM) != nil) {
			return nil, false, fmt.Errorf(`"wgmux up" is running %s, and is out of reach; stop it where it was started`, name)
		}
		stopped = true // a second signal would cut its hooks short
		select {
		case <-ctx.Done():
			return nil, true, fmt.Errorf(`"wgmux up" (pid %d) is still taking %s down`, busy.pid, name)
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// Release unlocks the name.
func (t *Tunnel) Release() { t.lock.Close() }

// Names returns the tunnels that are up, or were left so by a crash.
func Names() (names []string) {
	files, _ := os.ReadDir(runDir()) // there may never have been one
	for _, file := range files {
		if name, ok := strings.CutSuffix(strings.TrimSuffix(file.Name(), unfinished), ".conf"); ok {
			names = append(names, name)
		}
	}
	return slices.Compact(names)
}
