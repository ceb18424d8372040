// Package netlab builds a small internet for tests, out of network namespaces:
//
//	client -- middle -- server
//
// The middle host routes, censors and shapes, over IPv4 and IPv6. No packet
// leaves the three. A test that lacks root or a program is skipped, and any
// other trouble fails it, so call everything from the test's own goroutine.
package netlab

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/wgmux/wgmux/internal/testkit/testenv"
)

// The server's addresses on the lab's internet, on its interface "wan".
const (
	Server4 = "198.51.100.2"
	Server6 = "2001:db8:5::2"
)

// patience bounds every wait. It is generous for the sake of emulated machines,
// and of busy ones, where compiling a module can take a minute.
const patience = 3 * time.Minute

// Options describe a lab.
type Options struct {
	// Uplinks is how many links the client has; the default is one. Link N is
	// named upN at both ends, and lower numbers are preferred. The client is
	// 192.0.2.(4N+2) and 2001:db8:cN::2, and its gateway is one below.
	Uplinks int
}

// A Lab is three hosts. It is taken down when the test ends.
type Lab struct {
	Client, Middle, Server *Host

	t  testing.TB
	id string
}

// New builds a lab.
func New(t testing.TB, options Options) *Lab {
	t.Helper()
	testenv.Root(t)
	testenv.Program(t, "ip")
	id := strings.ToLower(rand.Text()[:8])
	l := &Lab{t: t, id: id, Client: newHost(t, id, "client"), Middle: newHost(t, id, "middle"), Server: newHost(t, id, "server")}
	l.Client.peer = l.Server
	l.Server.peer = l.Client
	l.Middle.Sysctl("net/ipv4/ip_forward", "1")
	l.Middle.Sysctl("net/ipv6/conf/all/forwarding", "1")
	l.link(l.Server, subnet{name: "wan", net4: "198.51.100.", gateway: 1, bits: 24, net6: "2001:db8:5::", metric: 1})
	for n := range max(options.Uplinks, 1) {
		l.link(l.Client, uplinkSubnet(n))
	}
	return l
}

// A subnet is one link to the middle host, whose address is just below the other end's.
type subnet struct {
	name          string
	net4, net6    string // the addresses without their last number
	gateway, bits int    // for IPv4
	metric        int
}

func uplinkSubnet(n int) subnet {
	return subnet{
		name: fmt.Sprint("up", n), net4: "192.0.2.", gateway: 4*n + 1, bits: 30,
		net6: fmt.Sprintf("2001:db8:c%d::", n), metric: n + 1,
	}
}

func (l *Lab) link(h *Host, s subnet) {
	l.t.Helper()
	h.IP("link add %s type veth peer name %[1]s netns %s", s.name, l.Middle.namespace)
	l.configure(h, s)
}

// configure brings up both ends of a link, and gives h its default routes.
func (l *Lab) configure(h *Host, s subnet) {
	l.t.Helper()
	for i, end := range []*Host{l.Middle, h} {
		end.IP("addr add %[2]s%[3]d/%[4]d dev %[1]s\naddr add %[5]s%[6]d/64 dev %[1]s nodad\nlink set %[1]s up",
			s.name, s.net4, s.gateway+i, s.bits, s.net6, 1+i)
	}
	h.IP("route add default via %[3]s%[4]d dev %[1]s metric %[2]d\nroute add default via %[5]s1 dev %[1]s metric %[2]d",
		s.name, s.metric, s.net4, s.gateway, s.net6)
	// IPv6 starts on a link only once the kernel has noticed its carrier.
	for _, end := range []*Host{l.Middle, h} {
		WaitFor(l.t, "IPv6 on "+s.name, func() bool { return strings.Contains(end.IP("addr show dev %s", s.name), "fe80::") })
	}
}

// LAN adds a host behind the client, which is its gateway on the interface "lan".
func (l *Lab) LAN() *Host {
	l.t.Helper()
	h := newHost(l.t, l.id, "lan")
	l.Client.IP("link add lan type veth peer name lan netns %s\naddr add 192.168.1.1/24 dev lan\nlink set lan up", h.namespace)
	h.IP("addr add 192.168.1.2/24 dev lan\nlink set lan up\nroute add default via 192.168.1.1")
	return h
}

// Shape limits both directions of an uplink, with a queue of 50 ms.
func (l *Lab) Shape(uplink, mbit int) {
	l.t.Helper()
	for _, h := range []*Host{l.Client, l.Middle} {
		h.Run(strings.Fields(fmt.Sprintf("tc qdisc replace dev up%d root tbf rate %dmbit burst 16k latency 50ms", uplink, mbit))...)
	}
}

// WaitFor polls until ready is true, and fails the test if that takes too long.
func WaitFor(t testing.TB, what string, ready func() bool) {
	t.Helper()
	for start := time.Now(); !ready(); {
		waited := time.Since(start)
		if waited > patience {
			t.Fatalf("gave up waiting for %s", what)
		}
		// Most polls start a program, which takes the processor from what they wait for.
		time.Sleep(min(10*time.Millisecond+waited/20, 250*time.Millisecond))
	}
}
