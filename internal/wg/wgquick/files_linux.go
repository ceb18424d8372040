package wgquick

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/wgmux/wgmux/internal/wg/wgconf"
)

// AppArmor's profile for wg-quick, which Ubuntu has, lets it use no other folder than configDir.
const (
	configDir = "/etc/wireguard"
	profile   = "/etc/apparmor.d/wg-quick"
)

// unfinished ends the name of a record that is being written.
const unfinished = ".new"

func confined() bool {
	_, err := os.Stat(profile)
	return err == nil
}

func workDir() string { return fmt.Sprint(configDir, "/.wgmux-", namespace()) }

// copies are the places for the config that wg-quick reads, the best first.
func (t *Tunnel) copies() []string {
	return []string{filepath.Join(workDir(), t.name+".conf"), filepath.Join(runDir(), "copy", t.name+".conf")}
}

func (t *Tunnel) writeCopy(text string) (path string, err error) {
	for _, path = range t.copies() {
		_ = os.Mkdir(filepath.Dir(path), 0o700) // the write reports it
		if err = os.WriteFile(path, []byte(text), 0o600); err == nil {
			break
		}
	}
	return path, err
}

// removeCopies is called as soon as wg-quick ends, since they hold the private key.
func (t *Tunnel) removeCopies() {
	for _, path := range t.copies() {
		os.Remove(path)
		os.Remove(filepath.Dir(path)) // unless another tunnel uses it
	}
}

// removeFiles removes all but the lock, and the record last.
func (t *Tunnel) removeFiles() {
	os.Remove(string(t.journal("up")))
	os.Remove(string(t.journal("down")))
	t.removeCopies()
	os.Remove(t.record + unfinished)
	os.Remove(t.record)
}

// A journal is the file with all that wg-quick has printed for one action. It
// echoes each hook before it runs it, so this tells even after a crash which have.
type journal string

// succeeded is a line that wgmux adds.
const succeeded = "[wgmux] succeeded"

func (t *Tunnel) journal(action string) journal {
	dir := runDir()
	if confined() {
		dir = workDir()
	}
	return journal(filepath.Join(dir, t.name+"."+action+".log"))
}

func (j journal) open() (*os.File, error) {
	return os.OpenFile(string(j), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
}

func (j journal) add(line string) {
	if file, err := j.open(); err == nil { // without the line, only some work is done twice
		fmt.Fprintf(file, "\n%s\n", line)
		file.Close()
	}
}

func (j journal) read() string {
	text, _ := os.ReadFile(string(j)) // wg-quick may never have run
	return string(text)
}

// echoes returns the lines by which wg-quick may announce a hook.
func (t *Tunnel) echoes(hook wgconf.Hook) (lines []string) {
	uncommented, _, _ := strings.Cut(hook.Command, "#") // as older versions run it
	for _, command := range []string{hook.Command, strings.TrimSpace(uncommented)} {
		lines = append(lines, "[#] "+strings.ReplaceAll(command, "%i", t.name)+"\n")
	}
	return lines
}

// notBegun returns those of hooks that a journal does not show.
func (t *Tunnel) notBegun(hooks []wgconf.Hook, j journal) (rest []wgconf.Hook) {
	text := j.read()
	for _, hook := range hooks {
		echoes := t.echoes(hook)
		i := slices.IndexFunc(echoes, func(echo string) bool { return strings.Contains(text, echo) })
		if i < 0 {
			rest = append(rest, hook)
			continue
		}
		text = strings.Replace(text, echoes[i], "", 1) // another hook may have the same text
	}
	return rest
}

// wg and hooks may quote a key.
var keyLike = regexp.MustCompile(`[A-Za-z0-9+/]{40,}=*`)

// redact hides keys, and the hooks that wg-quick echoes, which may hold passwords.
func (t *Tunnel) redact(text string, hooks []wgconf.Hook) string {
	counts := map[string]int{}
	for _, hook := range hooks {
		counts[hook.Key]++
		for _, echo := range t.echoes(hook) {
			text = strings.ReplaceAll(text, echo, fmt.Sprintf("[#] (%s hook %d)\n", hook.Key, counts[hook.Key]))
		}
	}
	return keyLike.ReplaceAllString(text, "(a key)")
}
