package wgquick

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/wgmux/wgmux/internal/wg/wgconf"
)

// Find fails if wg-quick is not installed.
func Find() error {
	if _, err := exec.LookPath("wg-quick"); err != nil {
		return fmt.Errorf("%w; install wireguard-tools", err)
	}
	return nil
}

const (
	maxOutput = 16 << 10
	// grace lets a wg-quick that is to stop finish first, since only a whole run
	// is sure to be undone by the down hooks.
	grace = 2 * time.Second
	// killDelay is for a hook that ignores SIGTERM.
	killDelay = 5 * time.Second
)

// run gives wg-quick a config. It shows the output only in its error, and in the
// debug log. The journal of that action keeps it.
func (t *Tunnel) run(ctx context.Context, action string, file *wgconf.File, c wgconf.Changes, log *slog.Logger) error {
	path, err := t.writeCopy(file.Derive(c))
	defer t.removeCopies()
	if err != nil {
		return err
	}
	// A file, since wireguard-go or a hook's daemon would hold a pipe open.
	output, err := t.journal(action).open()
	if err != nil {
		return err
	}
	defer output.Close()
	start, _ := output.Seek(0, io.SeekEnd)
	cmd := exec.Command("wg-quick", action, path)
	cmd.Stdout = output
	cmd.Stderr = output
	// Out of the terminal's reach, or Ctrl-C would end wireguard-go, and with it
	// the interface that "wg-quick down" needs.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err = cmd.Start(); err == nil {
		err = wait(ctx, cmd)
	}

	size, _ := output.Seek(0, io.SeekEnd)
	tail, _ := io.ReadAll(io.NewSectionReader(output, max(start, size-maxOutput), maxOutput))
	text := strings.TrimSpace(t.redact(string(tail), file.Commands()))
	for line := range strings.Lines(text) {
		log.Debug("wg-quick: " + strings.TrimSpace(line))
	}
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		err = ctx.Err()
	}
	return fmt.Errorf("wg-quick %s: %w%s\n  %s", action, err, hint(text), strings.ReplaceAll(cmp.Or(text, "(no output)"), "\n", "\n  "))
}

func wait(ctx context.Context, cmd *exec.Cmd) error {
	var err error
	ended := make(chan struct{})
	go func() {
		err = cmd.Wait()
		close(ended)
	}()
	select {
	case <-ended:
	case <-ctx.Done():
		stopGroup(cmd.Process.Pid, ended)
		<-ended
	}
	return err
}

// stopGroup ends a wg-quick and its hooks, unless that ends by itself in time.
func stopGroup(group int, ended <-chan struct{}) {
	for _, step := range []struct {
		after  time.Duration
		signal syscall.Signal
	}{{grace, syscall.SIGTERM}, {killDelay, syscall.SIGKILL}} {
		select {
		case <-ended:
			return
		case <-time.After(step.after):
			_ = syscall.Kill(-group, step.signal) // it may have just ended
		}
	}
}

// awaitOrphan deals with a wg-quick that has outlived a killed wgmux, and would
// go on changing the network behind this one's back.
func (t *Tunnel) awaitOrphan() {
	processes, _ := filepath.Glob("/proc/[0-9]*/cmdline") // the pattern is valid
	for _, path := range processes {
		pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
		// A hook's subshell has the same arguments, but leads no session.
		if session, err := unix.Getsid(pid); err != nil || session != pid || !t.isQuick(path) {
			continue
		}
		ended := make(chan struct{})
		go func() {
			for t.isQuick(path) {
				time.Sleep(20 * time.Millisecond)
			}
			close(ended)
		}()
		stopGroup(pid, ended)
	}
}

// isQuick reports whether a process's cmdline file is that of a run for this tunnel.
func (t *Tunnel) isQuick(cmdline string) bool {
	arguments, _ := os.ReadFile(cmdline) // it may have ended
	return slices.ContainsFunc(t.copies(), func(path string) bool {
		return strings.HasSuffix(string(arguments), "\x00up\x00"+path+"\x00") || strings.HasSuffix(string(arguments), "\x00down\x00"+path+"\x00")
	})
}

func hint(output string) string {
	switch {
	case strings.Contains(output, "resolvconf: command not found"):
		return "; DNS = needs resolvconf, so install openresolv or remove that line"
	case strings.Contains(output, "Unknown device type") && !strings.Contains(output, "Falling back"):
		return "; this kernel has no WireGuard, so load its module or install wireguard-go"
	case strings.Contains(output, "IPv6 is disabled"):
		return "; IPv6 is switched off here, so switch it on, or remove the config's IPv6 addresses and AllowedIPs"
	case strings.Contains(output, "sysctl: ") && strings.Contains(output, "src_valid_mark"):
		return "; /proc/sys is read-only here, as in a container, so write 0.0.0.0/1, 128.0.0.0/1 in place of 0.0.0.0/0 in AllowedIPs"
	case strings.Contains(output, "RTNETLINK answers: File exists"):
		return "; this machine has such a route or address already, so remove that, or change the AllowedIPs or hook that adds it"
	case strings.Contains(output, "Permission denied") && confined():
		return "; AppArmor lets wg-quick run few programs, so allow this one in /etc/apparmor.d/local/wg-quick"
	}
	return ""
}
