package wgquick

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"time"
)

// Find fails if wg-quick is not installed.
func Find() error {
	if _, err := exec.LookPath("wg-quick"); err != nil {
		return fmt.Errorf("%w; install wireguard-tools", err)
	}
	return nil
}

const maxOutput = 16 << 10

// wg and hooks may quote a key.
var keyLike = regexp.MustCompile(`[A-Za-z0-9+/]{40,}=*`)

// run shows wg-quick's output only in its error, and in the debug log.
func (t *Tunnel) run(ctx context.Context, action string, log *slog.Logger) error {
	// A file, since wireguard-go or a hook's daemon would hold a pipe open.
	output, err := os.CreateTemp(runDir(), "output")
	if err != nil {
		return err
	}
	defer output.Close()
	os.Remove(output.Name())
	cmd := exec.CommandContext(ctx, "wg-quick", action, t.path)
	cmd.Stdout = output
	cmd.Stderr = output
	// Out of the terminal's reach, or Ctrl-C would end wireguard-go, and with it
	// the interface that "wg-quick down" needs.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	cmd.WaitDelay = 5 * time.Second
	err = cmd.Run()

	size, _ := output.Seek(0, io.SeekCurrent)
	tail, _ := io.ReadAll(io.NewSectionReader(output, max(0, size-maxOutput), maxOutput))
	text := strings.TrimSpace(t.redact(string(tail)))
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

// redact hides keys, and the hooks that wg-quick echoes, which may hold passwords.
func (t *Tunnel) redact(text string) string {
	config, _ := os.ReadFile(t.path)
	counts := map[string]int{}
	for line := range strings.Lines(string(config)) {
		key, command, _ := strings.Cut(strings.TrimSpace(line), " = ")
		if !strings.HasSuffix(key, "Up") && !strings.HasSuffix(key, "Down") {
			continue
		}
		counts[key]++
		uncommented, _, _ := strings.Cut(command, "#") // as older versions run it
		for _, echoed := range []string{command, strings.TrimSpace(uncommented)} {
			text = strings.ReplaceAll(text, "[#] "+strings.ReplaceAll(echoed, "%i", t.name)+"\n", fmt.Sprintf("[#] (%s hook %d)\n", key, counts[key]))
		}
	}
	return keyLike.ReplaceAllString(text, "(a key)")
}

func hint(output string) string {
	switch {
	case strings.Contains(output, "resolvconf: command not found"):
		return "; DNS = needs resolvconf, so install openresolv or remove that line"
	case strings.Contains(output, "Unknown device type") && !strings.Contains(output, "Falling back"):
		return "; this kernel has no WireGuard, so load its module or install wireguard-go"
	}
	return ""
}
