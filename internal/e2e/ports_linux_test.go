package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"syscall"
	"testing"

	"github.com/wgmux/wgmux/internal/testkit/netlab"
)

func TestARangeOfPortsUnderTheKillSwitch(t *testing.T) {
	t.Parallel()
	const config = "/etc/wgmux/wg0.conf"
	s := newSite(t)
	s.client.writeWireGuard(directly)
	s.server.sh("wgmux init --host " + netlab.Server4 + " wg0")
	keys := regexp.MustCompile(`(?m)^(Listen|Via) = .*$`).ReplaceAllString(s.server.read(config), "")
	serve := func(ports string) {
		s.server.write(config, fmt.Sprintf("%sVia = veil://%s:4100-4115\n[Relay]\nListen = veil://:%s\n", keys, netlab.Server4, ports))
	}
	serve("4104-4107")
	relay := s.server.start("wgmux relay --config " + config)
	waitForLog(relay, "msg=listening")
	serve("4100-4115") // which takes ports over from the old range
	s.check(syscall.Kill(relay.PID(), syscall.SIGHUP))
	waitForLog(relay, "msg=reloaded")

	s.client.write("/etc/wgmux/wg0.link", s.server.sh("wgmux link wg0"))
	up := s.client.start("wgmux up --kill-switch wg0")
	s.carries(up)
	inUse := func() int {
		var open []string
		up.WaitFor("a kill switch with one port open", func() bool {
			open = slices.Compact(regexp.MustCompile(`\b41[01]\d\b`).FindAllString(s.client.sh("nft list ruleset"), -1))
			return len(open) == 1
		})
		port, _ := strconv.Atoi(open[0])
		return port
	}
	first := inUse()
	s.Censor(netlab.BlockPort(first))
	s.carries(up)
	if second := inUse(); second == first {
		t.Errorf("port %d is blocked, and still the one that is open", first)
	}
	s.check(up.Stop())
}
