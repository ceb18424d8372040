//go:build linux && amd64 && !race

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wgmux/wgmux/internal/netlab"
	"github.com/wgmux/wgmux/internal/testenv"
)

// systemdInit boots systemd on a writable overlay of the host's files, with
// none of the host's services and the test as its only goal.
const systemdInit = `#!/busybox sh
/busybox mkdir -p /bin /host /changes /root
/busybox --install -s /bin
for module in /modules/*; do insmod $module; done
mount -t 9p -o ro,trans=virtio,version=9p2000.L,cache=loose,msize=512000 host /host
mount -t tmpfs none /changes && mkdir /changes/upper /changes/work
mount -t overlay -o lowerdir=/host,upperdir=/changes/upper,workdir=/changes/work none /root
for folder in tmp run etc/systemd/system; do mount -t tmpfs -o mode=755 none /root/$folder; done
rm -rf /root/.dockerenv /root/etc/fstab /root/etc/wgmux /root/etc/wireguard /root/var/lib/wgmux
cd /root/etc/systemd/system
for unit in /root/lib/systemd/system/sysinit.target.wants/*; do
	case $unit in *journald.*) ;; *) ln -sf /dev/null $(basename $unit) ;; esac
done
cat >test.service <<'END'
[Unit]
SuccessAction=poweroff-immediate
FailureAction=poweroff-immediate
[Service]
Environment=WGMUX_NO_SKIP=1 WGMUX_TEST_KERNEL=1 WGMUX_TEST_BINARIES=/usr/bin WGMUX_TEST_IN_SYSTEMD=1
ExecStart=/run/programs/test -test.v -test.run ^%s$$
StandardOutput=file:/dev/console
END
cd / && mv /programs /busybox /root/run/
exec /root/run/busybox switch_root /root /lib/systemd/systemd --unit=test.service --show-status=no
`

// TestSystemd installs the package in an emulated machine, and runs its units.
func TestSystemd(t *testing.T) {
	if os.Getenv("WGMUX_TEST_IN_SYSTEMD") == "" {
		deb := os.Getenv("WGMUX_TEST_DEB")
		if !filepath.IsAbs(deb) {
			testenv.Skip(t, `needs $WGMUX_TEST_DEB, the full path of what "cmd/wgmux/release deb-amd64" builds`)
		}
		testenv.Program(t, "systemctl")
		runInGuest(t, systemdInit, deb)
		return
	}
	r := newRig(t, netlab.Options{})
	sh := func(script string) string { t.Helper(); return strings.TrimSpace(r.Middle.Run("sh", "-ec", script)) }
	defer func() {
		if t.Failed() {
			t.Log(sh("journalctl --no-pager -n 80"))
		}
	}()
	sh("dpkg --no-triggers --install /run/programs/*.deb")
	relay := r.unitIn(r.Server, "relay")
	config := "/etc/wgmux/" + r.Server.Tunnel + ".conf"
	write := func(text string) { r.check(os.WriteFile(config, []byte(text), 0o600)) }
	show := func(unit, property string) string { return sh("systemctl show --value -p " + property + " " + unit) }

	write("Bogus = 1\n")
	if _, err := r.Middle.Try("systemctl", "start", relay); err == nil || show(relay, "ActiveState") != "failed" {
		t.Fatalf("with a bad config, start gave %v, and the unit is %s", err, show(relay, "SubState"))
	}
	good := fmt.Sprintf("WireGuard = %s\nListen = tcp://:443\n", r.Server.Tunnel)
	write(good)
	sh("systemctl start " + relay)
	if r.Server.Run("ss", "-Hlnt", "sport = :443") == "" {
		t.Error("the relay was ready before it listened")
	}
	sh("wgmux status")
	pid := show(relay, "MainPID")
	for _, path := range []string{"/run/systemd/private", "/root/.profile", "/dev/net/tun"} {
		if _, err := os.Stat("/proc/" + pid + "/root" + path); err == nil {
			t.Errorf("the relay can see %s", path)
		}
	}

	write("Bogus = 1\n")
	sh("systemctl reload " + relay)
	netlab.WaitFor(t, "word of the bad reload", func() bool { return strings.Contains(show(relay, "StatusText"), "failed") })
	write(good + "Listen = " + r.url("lwo2", "") + "\n")
	sh("systemctl reload " + relay)
	r.client("proxy", r.via(netlab.Server4, "lwo2"))
	r.ping("on the listener that a reload added")
	if now := show(relay, "MainPID"); now != pid {
		t.Errorf("the relay was process %s, and is %s", pid, now)
	}

	sh("dpkg --no-triggers --purge wgmux; test -e " + config + "; ! test -e /proc/" + pid)
}

// unitIn makes an instance of a unit run in h's network, and returns its name.
func (r *rig) unitIn(h *netlab.Host, command string) string {
	unit := "wgmux-" + command + "@" + h.Tunnel + ".service"
	dir := "/etc/systemd/system/" + unit + ".d"
	namespace := h.Run("ip", "netns", "identify")
	r.check(os.Mkdir(dir, 0o755))
	r.check(os.WriteFile(dir+"/lab.conf", []byte("[Service]\nNetworkNamespacePath=/run/netns/"+namespace), 0o644))
	return unit
}
