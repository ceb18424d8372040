package e2e

import (
	"net"
	"regexp"
	"strings"
	"testing"

	"github.com/wgmux/wgmux/internal/testkit/netlab"
)

// caller connects from one host to a port of another, and returns the address that it is seen from.
func (s *site) caller(from, to *netlab.Host, address string) string {
	s.t.Helper()
	var (
		listener net.Listener
		conn     net.Conn
		err      error
	)
	to.Do(func() { listener, err = net.Listen("tcp4", ":8080") })
	s.check(err)
	defer listener.Close()
	from.Do(func() { conn, err = net.DialTimeout("tcp", address+":8080", patience) })
	s.check(err)
	defer conn.Close()
	accepted, err := listener.Accept()
	s.check(err)
	defer accepted.Close()
	return accepted.RemoteAddr().(*net.TCPAddr).IP.String()
}

func TestBondingGuide(t *testing.T) {
	t.Parallel()
	const (
		guide    = "docs/bonding.md"
		internet = "198.51.100.1"
	)
	router := codeBlocks(t, guide, "Two uplinks on a router", "sh")
	public := strings.Join(codeBlocks(t, guide, "Giving the client the relay's address", "sh")[0], "\n")
	s := newSite(t).withRelay(netlab.Server4)
	lan := s.LAN()
	s.client.writeWireGuard(directly)
	veilPort := regexp.MustCompile(`veil://:(\d+)`).FindStringSubmatch(s.server.read("/etc/wgmux/wg0.conf"))[1]
	for m, script := range map[*machine]string{s.server: strings.Replace(public, "13108", veilPort, 1), s.client: strings.Join(router[0], "\n")} {
		m.write("/run/script", script+"\n")
		m.sh("sh -e /run/script")
	}

	s.carries(s.client.start(router[1][0]))
	netlab.WaitFor(t, "one path on each uplink", func() bool {
		lan.FirstPing(internet, patience)
		_, paths, _ := strings.Cut(s.client.sh("wgmux status"), "ROUND TRIP")
		return strings.Count(paths, "@up0") == 1 && strings.Count(paths, "@up1") == 1
	})
	for _, uplink := range []int{0, 1} {
		s.Lose(uplink, 100)
		if got := s.caller(lan, s.Middle, internet); got != netlab.Server4 {
			t.Errorf("the LAN is seen from %s", got)
		}
		if got := s.caller(s.Middle, s.Client, netlab.Server4); got != internet {
			t.Errorf("the client sees its caller as %s", got)
		}
		s.Lose(uplink, 0)
	}
}
