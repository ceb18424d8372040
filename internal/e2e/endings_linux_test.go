package e2e

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/wgmux/wgmux/internal/testkit/netlab"
)

// ownRules are hooks whose work shows in the network.
var ownRules = []string{
	"PreUp = nft add table inet first", "PostUp = sleep 0.1", "PostUp = nft add table inet second",
	"PreDown = nft delete table inet second", "PostDown = nft delete table inet first",
}

// killAll ends every process on the client, as the end of a service does.
func (s *site) killAll() {
	s.t.Helper()
	netlab.WaitFor(s.t, "the processes to end", func() bool {
		pids := s.client.PIDs()
		for _, pid := range pids {
			_ = syscall.Kill(pid, syscall.SIGKILL) // it may have ended
		}
		return len(pids) == 0
	})
}

func TestDownAfterAKillAtAnyMoment(t *testing.T) {
	t.Parallel()
	for _, how := range []string{"SIGTERM", "SIGKILL", "SIGKILL for all"} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			s := newSite(t).withRelay(netlab.Server4)
			s.client.writeWireGuard(directly, with(ownRules...)...)
			before := s.client.network()
			start := time.Now()
			up := s.client.start("wgmux up --kill-switch wg0")
			waitForLog(up, "wg0 is up")
			startUp := time.Since(start)
			s.check(up.Stop())

			const moments = 6
			for i := range time.Duration(moments) {
				up := s.client.start("wgmux up --kill-switch wg0")
				time.Sleep(startUp * (i + 1) / moments)
				switch how {
				case "SIGTERM":
					_ = up.Stop() // it may not have a handler yet
				case "SIGKILL":
					up.Kill()
				default:
					s.killAll()
					_ = up.Wait()
				}
				s.client.sh("wgmux down")
				netlab.WaitFor(t, "wg-quick and its hooks to end", func() bool { return len(s.client.PIDs()) == 0 })
				s.restored(before)
			}
		})
	}
}

func TestTheUsersKillSwitchOutlastsAFailure(t *testing.T) {
	t.Parallel()
	s := newSite(t).withRelay(netlab.Server4)
	s.client.writeWireGuard(directly, with(ownRules...)...)
	before := s.client.network()
	up := s.client.start("wgmux up wg0")
	waitForLog(up, "wg0 is up")
	s.client.IP("link del wg0")
	s.fails(up, `"wgmux down wg0" runs the down hooks`)
	if !strings.Contains(s.tables(), "second") {
		t.Error("the hook's table is gone")
	}
	s.client.sh("wgmux down wg0")
	s.restored(before)
}

func TestASecondInterruptOnlyCutsHooksShort(t *testing.T) {
	t.Parallel()
	s := newSite(t).withRelay(netlab.Server4)
	s.client.writeWireGuard(directly, with(append([]string{"PreDown = touch /run/waiting; sleep 600"}, ownRules...)...)...)
	before := s.client.network()
	up := s.client.start("wgmux up --kill-switch wg0")
	waitForLog(up, "wg0 is up")
	s.check(syscall.Kill(up.PID(), syscall.SIGINT))
	up.WaitFor("the hook", func() bool { return s.client.sh("find /run -name waiting") != "" })
	s.check(syscall.Kill(up.PID(), syscall.SIGINT))
	s.check(up.Wait())
	if !strings.Contains(up.Log(), "context canceled") {
		t.Error("the hook ran until its time was up")
	}
	s.restored(before)
}

// AppArmor lets wg-quick use no other folder.
func TestUpKeepsWgQuickInsideItsFolder(t *testing.T) {
	t.Parallel()
	s := newSite(t).withRelay(netlab.Server4)
	s.client.write("/etc/apparmor.d/wg-quick", "")
	const check = `echo "$CONFIG_FILE" "$(readlink /proc/$$/fd/2)" >>/run/used`
	s.client.writeWireGuard(directly, with("PostUp = "+check, "PreDown = "+check)...)
	before := s.client.network()
	up := s.client.start("wgmux up wg0")
	s.carries(up)
	if left := s.client.sh("find /etc/wireguard -mindepth 2 -name '*.conf'"); left != "" {
		t.Errorf("a copy of the key is on the disk: %s", left)
	}
	s.check(up.Stop())
	if used := s.client.read("/run/used"); strings.Count(used, "/etc/wireguard/") != 4 {
		t.Errorf("wg-quick used %s", used)
	}
	s.restored(before)
}
