package netlab

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/vishvananda/netns"

	"github.com/wgmux/wgmux/internal/testkit/testenv"
)

// A Host is one network namespace.
type Host struct {
	// Tunnel names the host's WireGuard interface. It is unique on the machine,
	// since wireguard-go's control sockets share one folder.
	Tunnel string
	// PrivateKey and PublicKey are for that interface, in base64.
	PrivateKey, PublicKey string

	t         testing.TB
	role      string
	namespace string
	peer      *Host // the tunnel's other end
}

func newHost(t testing.TB, id, role string) *Host {
	t.Helper()
	h := &Host{Tunnel: "wg" + id + role[:1], t: t, role: role, namespace: "wgmux-" + id + "-" + role}
	h.PrivateKey, h.PublicKey = newKeys(t)
	if out, err := exec.Command("ip", "netns", "add", h.namespace).CombinedOutput(); err != nil {
		testenv.Skip(t, fmt.Sprintf("needs network namespaces: %s", out))
	}
	t.Cleanup(h.remove)
	h.IP("link set lo up")
	for _, scope := range []string{"all", "default"} {
		h.Sysctl("net/ipv4/conf/"+scope+"/rp_filter", "0")
		h.Sysctl("net/ipv6/conf/"+scope+"/accept_dad", "0")
	}
	return h
}

// PIDs returns the processes inside the host, which are all ours or left by ours.
func (h *Host) PIDs() (pids []int) {
	words, _ := exec.Command("ip", "netns", "pids", h.namespace).Output()
	for word := range strings.FieldsSeq(string(words)) {
		if pid, err := strconv.Atoi(word); err == nil && pid != os.Getpid() {
			pids = append(pids, pid)
		}
	}
	return pids
}

func (h *Host) remove() {
	for _, pid := range h.PIDs() {
		if process, err := os.FindProcess(pid); err == nil {
			_ = process.Kill()
		}
	}
	if out, err := exec.Command("ip", "netns", "del", h.namespace).CombinedOutput(); err != nil {
		h.t.Errorf("remove %s: %s", h.namespace, out)
	}
	_ = os.Remove(h.controlSocket())
}

// Do calls f inside the host. Sockets that f opens stay there, but goroutines
// that it starts run outside: dial only IP addresses, which takes none.
func (h *Host) Do(f func()) {
	h.t.Helper()
	runtime.LockOSThread()
	home, err := netns.Get()
	testenv.Check(h.t, err)
	defer home.Close()
	inside, err := netns.GetFromName(h.namespace)
	testenv.Check(h.t, err)
	defer inside.Close()
	testenv.Check(h.t, netns.Set(inside))
	defer func() {
		testenv.Check(h.t, netns.Set(home)) // on failure the thread stays locked, and dies
		runtime.UnlockOSThread()
	}()
	f()
}

// Sysctl sets a path under /proc/sys, such as "net/ipv4/conf/all/rp_filter".
func (h *Host) Sysctl(path, value string) {
	h.t.Helper()
	h.Do(func() { testenv.Check(h.t, os.WriteFile("/proc/sys/"+path, []byte(value), 0)) })
}

// Run runs a program to its end, and returns its standard output.
func (h *Host) Run(argv ...string) string {
	h.t.Helper()
	return h.feed("", argv...)
}

// Try is Run for a program that may fail. The error holds its standard error.
func (h *Host) Try(argv ...string) (string, error) {
	h.t.Helper()
	return h.run("", argv)
}

// IP runs ip(8) commands, one a line, without the word "ip".
func (h *Host) IP(format string, args ...any) string {
	h.t.Helper()
	return h.feed(fmt.Sprintf(format+"\n", args...), "ip", "-batch", "-")
}

// Nft runs an nft(8) script.
func (h *Host) Nft(script string) string {
	h.t.Helper()
	return h.feed(script+"\n", "nft", "-f", "-")
}

func (h *Host) feed(input string, argv ...string) string {
	h.t.Helper()
	out, err := h.run(input, argv)
	if err != nil {
		h.t.Fatalf("%v\n%s%s", err, input, out)
	}
	return out
}

func (h *Host) run(input string, argv []string) (string, error) {
	h.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), 2*patience)
	defer cancel()
	// Files, because a daemon would hold a pipe open for ever.
	stdout := h.scratch()
	stderr := h.scratch()
	defer stdout.Close()
	defer stderr.Close()
	cmd := h.command(ctx, argv)
	cmd.Stdin = strings.NewReader(input)
	cmd.Stdout = stdout
	cmd.Stderr = stderr
	if err := cmd.Run(); err != nil {
		return contents(stdout), fmt.Errorf("%s: %s: %w: %s", h.role, strings.Join(argv, " "), err, contents(stderr))
	}
	return contents(stdout), nil
}

func (h *Host) command(ctx context.Context, argv []string) *exec.Cmd {
	h.t.Helper()
	program := testenv.Program(h.t, argv[0])
	cmd := exec.CommandContext(ctx, "ip", append([]string{"netns", "exec", h.namespace, program}, argv[1:]...)...)
	cmd.WaitDelay = time.Second
	return cmd
}

func (h *Host) scratch() *os.File {
	h.t.Helper()
	file, err := os.CreateTemp(h.t.TempDir(), "")
	testenv.Check(h.t, err)
	return file
}

func contents(file *os.File) string {
	text, _ := os.ReadFile(file.Name())
	return string(text)
}
