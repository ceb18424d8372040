package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/wgmux/wgmux/internal/testkit/netlab"
	"github.com/wgmux/wgmux/internal/testkit/testenv"
)

// A machine is a host with an /etc, a /run and a /var/lib of its own, and with
// wgmux installed. So commands run on it as a user types them.
type machine struct {
	*netlab.Host
	t    *testing.T
	root string
}

// enter runs $2 in a mount namespace. /run comes last, since it may hold programs.
const enter = `for dir in etc var/lib run; do mount --no-mtab --bind "$1/$dir" "/$dir" || exit; done
PATH="$1/bin:$PATH"; eval "exec $2"`

func newMachine(t *testing.T, host *netlab.Host) *machine {
	t.Helper()
	for _, name := range []string{"wg-quick", "nft", "unshare", "mount"} {
		testenv.Program(t, name)
	}
	m := &machine{Host: host, t: t, root: t.TempDir()}
	m.write("/run/.keep", "")
	m.write("/var/lib/.keep", "")
	m.write("/etc/protocols", "tcp 6 TCP\nudp 17 UDP\n")
	m.write("/bin/sudo", "#!/bin/sh\nexec \"$@\"\n")
	for _, program := range []string{netlab.Wgmux(t), netlab.WireGuardGo(t)} {
		path := m.root + "/bin/" + filepath.Base(program)
		if os.Link(program, path) != nil { // on another file system
			m.Run("cp", program, path)
		}
	}
	return m
}

func (m *machine) write(path, text string) {
	m.t.Helper()
	_ = os.MkdirAll(filepath.Dir(m.root+path), 0o700) // the write reports it
	if err := os.WriteFile(m.root+path, []byte(text), 0o700); err != nil {
		m.t.Fatal(err)
	}
}

func (m *machine) read(path string) string {
	text, _ := os.ReadFile(m.root + path)
	return string(text)
}

func (m *machine) argv(command string) []string {
	return []string{"unshare", "--mount", "sh", "-c", enter, "sh", m.root, command}
}

func (m *machine) sh(command string) string {
	m.t.Helper()
	return m.Run(m.argv(command)...)
}

func (m *machine) start(command string) *netlab.Process {
	m.t.Helper()
	return m.Spawn(m.argv(command)...)
}

// writeWireGuard writes /etc/wireguard/wg0.conf, after replacing pairs of strings.
func (m *machine) writeWireGuard(o netlab.TunnelOptions, edits ...string) {
	m.t.Helper()
	text, err := os.ReadFile(m.ConfigFile(o))
	if err != nil {
		m.t.Fatal(err)
	}
	m.write("/etc/wireguard/wg0.conf", strings.NewReplacer(edits...).Replace(string(text)))
}

// network describes all that "wgmux up" must put back.
func (m *machine) network() string {
	m.t.Helper()
	return m.Run("sh", "-ec", "ip -br link; for f in -4 -6; do ip $f rule; ip $f route show table all | grep -v 'table local' || :; done; nft list ruleset")
}

// terminal returns the far side of a pseudo-terminal, and the near side's path.
func terminal(t *testing.T) (keyboard *os.File, path string) {
	t.Helper()
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		testenv.Skip(t, "needs pseudo-terminals")
	}
	t.Cleanup(func() { keyboard.Close() })
	number, err := unix.IoctlGetUint32(int(keyboard.Fd()), unix.TIOCGPTN)
	if err == nil {
		err = unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0)
	}
	if err != nil {
		t.Fatal(err)
	}
	return keyboard, fmt.Sprint("/dev/pts/", number)
}

func echoes(keyboard *os.File) bool {
	settings, err := unix.IoctlGetTermios(int(keyboard.Fd()), unix.TCGETS)
	return err == nil && settings.Lflag&unix.ECHO != 0
}
