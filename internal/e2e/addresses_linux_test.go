package e2e

import (
	"encoding/binary"
	"fmt"
	"net"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/wgmux/wgmux/internal/testkit/netlab"
)

// pushAddresses connects a client under the kill switch, and then adds lines to the relay's config.
func (s *site) pushAddresses(added string) (relay, up *netlab.Process) {
	const config = "/etc/wgmux/wg0.conf"
	s.client.writeWireGuard(directly)
	s.client.write("/etc/wgmux/wg0.link", s.server.sh("wgmux init --host "+netlab.Server4+" wg0"))
	relay = s.server.start("wgmux relay --config " + config)
	waitForLog(relay, "msg=listening")
	up = s.client.start("wgmux up --kill-switch wg0")
	s.carries(up)

	s.server.write(config, s.server.read(config)+added)
	s.check(syscall.Kill(relay.PID(), syscall.SIGHUP))
	waitForLog(up, "the relay has a new address")
	return relay, up
}

func TestANewAddressReachesAClient(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	added := fmt.Sprintf("Via = veil://[%s]:123#moved\nVia = tcp://[%[1]s]:1\n", netlab.Server6)
	relay, up := s.pushAddresses(added)
	waitForLog(relay, "clients will not learn of Via line")
	s.Censor("meta nfproto ipv4 drop")
	s.carries(up)
	waitForLog(up, "Connected over moved")

	s.check(up.Stop())
	up = s.client.start("wgmux up --kill-switch wg0")
	s.carries(up)
	if status := s.client.sh("wgmux status"); strings.Contains(status, "tcp://") {
		t.Errorf("a plain candidate was added:\n%s", status)
	}
	s.check(up.Stop())
}

func TestInitPassesWhereOnlyWellKnownPortsAreOpen(t *testing.T) {
	t.Parallel()
	s := newSite(t).withRelay(netlab.Server4)
	s.client.writeWireGuard(directly)

	dns := append(binary.BigEndian.AppendUint64(nil, 0x1234_0100_0001_0000), "\x00\x00\x00\x00\x07example\x00\x00\xff\x00\x01"...)
	ntp := append([]byte{0x23}, make([]byte, 47)...)
	for port, query := range map[int][]byte{53: dns, 123: ntp} {
		var conn net.Conn
		var err error
		s.Client.Do(func() { conn, err = net.Dial("udp", fmt.Sprint(netlab.Server4, ":", port)) })
		s.check(err)
		defer conn.Close()
		_, err = conn.Write(query)
		s.check(err)
		s.check(conn.SetReadDeadline(time.Now().Add(300 * time.Millisecond)))
		if n, err := conn.Read(make([]byte, 512)); n > 0 || !strings.Contains(fmt.Sprint(err), "timeout") {
			t.Errorf("a query to port %d got %d bytes, %v", port, n, err)
		}
	}

	only := func(protocol string, port int) {
		s.Censor(netlab.Censor(fmt.Sprintf("%s dport %d accept\n%[1]s sport %[2]d accept\ndrop", protocol, port)))
	}
	only("tcp", 80)
	up := s.client.start("wgmux up --kill-switch wg0")
	s.carries(up)
	waitForLog(up, "Connected over http.")
	s.check(s.echo().Exchange(256 << 10))
	only("udp", 53)
	s.carries(up)
	waitForLog(up, "Connected over veil-53.")
	s.check(up.Stop())
}
