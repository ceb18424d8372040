//go:build linux && amd64 && !race && systemd

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wgmux/wgmux/internal/testkit/netlab"
	"github.com/wgmux/wgmux/internal/testkit/testenv"
)

// systemdInit boots systemd on a writable overlay of the host's files, with
// none of the host's services or package lists, and the test as its only goal.
const systemdInit = `#!/busybox sh
/busybox mkdir -p /bin /host /changes /root
/busybox --install -s /bin
for module in /modules/*; do insmod $module; done
mount -t 9p -o ro,trans=virtio,version=9p2000.L,cache=loose,msize=512000 host /host
mount -t tmpfs none /changes && mkdir /changes/upper /changes/work
mount -t overlay -o lowerdir=/host,upperdir=/changes/upper,workdir=/changes/work none /root
for folder in tmp run etc/systemd/system var/lib/dpkg; do mount -t tmpfs -o mode=755 none /root/$folder; done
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
// That takes minutes, so it has a build tag.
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
	defer func() {
		if t.Failed() {
			t.Log(r.shell("journalctl --no-pager -n 80"))
		}
	}()
	r.shell("dpkg --install /run/programs/*.deb")
	link := r.Server.Run("wgmux", "init", "--host", netlab.Server4, r.Server.Tunnel)
	relay := r.unitIn(r.Server, "relay")
	up := r.unitIn(r.Client, "up")
	r.checkRelayUnit(relay)

	network := func() string {
		return r.Client.IP("rule\nroute show table all proto boot\nlink show type wireguard") + r.Client.Nft("list tables")
	}
	before := network()
	name := r.Client.Tunnel
	r.shell("install -D -m 600 " + r.Client.ConfigFile(netlab.TunnelOptions{Full: true}) + " /etc/wireguard/" + name + ".conf")
	r.configure(name+".link", link)
	r.configure(name+".conf", "[Up]\nKillSwitch = true\n")
	r.shell("systemctl start " + up)
	r.Client.IP("link show %s", name) // it is there as soon as the unit is ready
	r.ping("under systemd")
	r.shell("systemctl kill --signal KILL " + up)
	netlab.WaitFor(t, "a restart", func() bool { return r.property(up, "NRestarts") == "1" })
	r.shell("systemctl start " + up) // waits until it is ready
	r.ping("after a crash")

	r.shell("dpkg --purge wgmux && test -e /etc/wgmux/" + name + ".link")
	if after := network(); after != before || r.Server.Run("ss", "-Hlnt") != "" {
		t.Errorf("purging must stop the relay, and put the client's network back. It was:\n%s\nand is:\n%s", before, after)
	}
}

// checkRelayUnit starts and reloads the unit, each with a bad config first.
func (r *rig) checkRelayUnit(unit string) {
	config := r.Server.Tunnel + ".conf"
	good := r.shell("cat /etc/wgmux/" + config)
	r.configure(config, "Bogus = 1")
	if _, err := r.Middle.Try("systemctl", "start", unit); err == nil || r.property(unit, "SubState") != "failed" {
		r.t.Fatalf("with a bad config, start gave %v, and the unit is %s", err, r.property(unit, "SubState"))
	}
	r.configure(config, good)
	r.shell("systemctl start " + unit + " && wgmux status")
	listening := func(port string) bool { return r.Server.Run("ss", "-Hlnt", "sport = :"+port) != "" }
	if !listening("443") {
		r.t.Error("the relay was ready before it listened")
	}
	pid := r.property(unit, "MainPID")
	for _, path := range []string{"/run/systemd/private", "/run/programs", "/dev/kmsg"} {
		r.shell("test -e " + path + " && ! test -e /proc/" + pid + "/root" + path)
	}

	r.configure(config, "Bogus = 1")
	r.shell("systemctl reload " + unit)
	netlab.WaitFor(r.t, "word of the bad reload", func() bool { return strings.Contains(r.property(unit, "StatusText"), "failed") })
	r.configure(config, good+"\n[Relay]\nListen = tcp://:81")
	r.shell("systemctl reload " + unit)
	netlab.WaitFor(r.t, "the new listener", func() bool { return listening("81") })
	if now := r.property(unit, "MainPID"); now != pid {
		r.t.Errorf("the relay was process %s, and is %s", pid, now)
	}
}

func (r *rig) shell(script string) string {
	r.t.Helper()
	return strings.TrimSpace(r.Middle.Run("sh", "-c", script))
}

func (r *rig) property(unit, name string) string {
	return r.shell("systemctl show --value --property " + name + " " + unit)
}

func (r *rig) configure(file, text string) {
	r.check(os.WriteFile("/etc/wgmux/"+file, []byte(text), 0o600))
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
