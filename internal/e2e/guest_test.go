//go:build linux && amd64 && !race

package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/wgmux/wgmux/internal/testkit/testenv"
)

// guestInit mounts the host's files, read-only, and runs the test among them.
// Our programs come in the initial RAM disk, since the guest has its own /tmp.
const guestInit = `#!/busybox sh
/busybox mkdir -p /bin /host
/busybox --install -s /bin
for module in /modules/*; do insmod $module; done
mount -t 9p -o ro,trans=virtio,version=9p2000.L,cache=loose,msize=512000 host /host
for pair in proc:proc sysfs:sys devtmpfs:dev tmpfs:tmp tmpfs:run; do mount -t ${pair%%:*} none /host/${pair#*:}; done
ln -s /proc/self/fd /host/dev/fd
ln -s /proc/self/fd/0 /host/dev/stdin
mv /programs /busybox /host/run/
export PATH=/usr/sbin:/usr/bin:/sbin:/bin WGMUX_NO_SKIP=1 WGMUX_TEST_KERNEL=1 WGMUX_TEST_BINARIES=/run/programs
exec /host/run/busybox switch_root /host /bin/sh -c '
	modprobe -a tun wireguard && ip link set lo up && /run/programs/test -test.v -test.run "^%s$"
	/run/busybox poweroff -f'
`

// runInGuest boots the installed kernel under QEMU, with no network device, and
// runs the calling test there. Init gets its name, and the files in /programs.
func runInGuest(t *testing.T, init string, files ...string) {
	testenv.Root(t)
	for _, name := range []string{"ip", "nft", "wg-quick"} {
		testenv.Program(t, name)
	}
	qemu := testenv.Program(t, "qemu-system-x86_64")
	kernels, _ := filepath.Glob("/boot/vmlinuz-*-amd64")
	kernels = slices.DeleteFunc(kernels, func(path string) bool { return strings.Contains(path, "cloud") }) // it has no 9p
	if len(kernels) == 0 {
		testenv.Skip(t, "needs Debian's linux-image-amd64")
	}
	kernel := kernels[len(kernels)-1]

	ctx, cancel := context.WithTimeout(t.Context(), 9*time.Minute)
	defer cancel()
	out, err := exec.CommandContext(ctx, qemu, "-accel", "tcg", "-cpu", "max", "-smp", "1", "-m", "2G", "-no-reboot",
		"-nic", "none", "-display", "none", "-monitor", "none", "-serial", "stdio",
		"-virtfs", "local,path=/,mount_tag=host,readonly=on,security_model=none,multidevs=remap",
		"-kernel", kernel, "-initrd", ramDisk(t, strings.TrimPrefix(kernel, "/boot/vmlinuz-"), init, files),
		"-append", "console=ttyS0 loglevel=1 panic=-1 mitigations=off cryptomgr.notests").CombinedOutput()
	console := strings.ReplaceAll(string(out), "\r", "")
	t.Logf("%s:\n| %s", kernel, strings.ReplaceAll(console, "\n", "\n| "))
	if err != nil || !strings.Contains(console, "--- PASS: "+t.Name()) {
		t.Errorf("the test did not pass in the guest (QEMU's error: %v)", err)
	}
}

func ramDisk(t *testing.T, release, init string, files []string) string {
	root := t.TempDir()
	run := func(input string, argv ...string) []byte {
		t.Helper()
		cmd := exec.Command(testenv.Program(t, argv[0]), argv[1:]...)
		cmd.Dir = root
		cmd.Stdin = strings.NewReader(input)
		cmd.Stderr = t.Output()
		out, err := cmd.Output()
		if err != nil {
			t.Fatalf("%v: %v", argv, err)
		}
		return out
	}
	write := func(name string, data []byte) {
		t.Helper()
		if err := os.WriteFile(filepath.Join(root, name), data, 0o755); err != nil {
			t.Fatal(err)
		}
	}
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	run("", "mkdir", "programs", "modules")
	run("", "cp", testenv.Program(t, "busybox"), "busybox")
	for _, file := range files {
		run("", "cp", file, "programs")
	}
	run("", "cp", self, "programs/test")
	write("init", fmt.Appendf(nil, init, t.Name()))
	var modules []string
	for line := range strings.Lines(string(run("", "modprobe", "--set-version", release, "--show-depends", "--all", "virtio_pci", "9pnet_virtio", "9p", "overlay"))) {
		if words := strings.Fields(line); words[0] == "insmod" && !slices.Contains(modules, words[1]) {
			modules = append(modules, words[1])
			write(fmt.Sprintf("modules/%03d.ko", len(modules)), run("", "xz", "--decompress", "--stdout", "--force", words[1]))
		}
	}
	write("disk", run(string(run("", "find", ".")), "cpio", "--quiet", "--create", "--format=newc"))
	return filepath.Join(root, "disk")
}
