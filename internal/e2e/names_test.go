package e2e

import (
	"net"
	"net/netip"
	"strings"
	"testing"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/internal/testkit/netlab"
)

const (
	relayName = "relay.wgmux.test"
	// Nothing has these addresses, on the server's link.
	dead4 = "198.51.100.77"
	dead6 = "2001:db8:5::77"
)

var (
	dnsServer = firewall.Endpoint{Addr: netip.MustParseAddrPort(netlab.Server4 + ":53"), Protocol: firewall.UDP}
	resolver  = []string{"--resolver", netlab.Server4}
)

// serveDNS answers every question with those of addrs that suit it.
func (r *rig) serveDNS(addrs ...string) (stop func()) {
	r.t.Helper()
	return r.serveDNSAt(r.Server, dnsServer.Addr.String(), addrs...)
}

func (r *rig) serveDNSAt(host *netlab.Host, address string, addrs ...string) (stop func()) {
	r.t.Helper()
	var socket net.PacketConn
	var err error
	host.Do(func() { socket, err = net.ListenPacket("udp", address) })
	r.check(err)
	go func() {
		for buffer := make([]byte, 1500); ; {
			n, from, err := socket.ReadFrom(buffer)
			if err != nil {
				return
			}
			var m dnsmessage.Message
			if m.Unpack(buffer[:n]) == nil && len(m.Questions) == 1 {
				_, _ = socket.WriteTo(answer(m, addrs), from) // the client asks again
			}
		}
	}()
	stop = func() { socket.Close() }
	r.t.Cleanup(stop)
	return stop
}

func answer(m dnsmessage.Message, addrs []string) []byte {
	q := m.Questions[0]
	m.Response = true
	m.RecursionAvailable = true
	header := dnsmessage.ResourceHeader{Name: q.Name, Class: q.Class}
	for _, s := range addrs {
		switch addr := netip.MustParseAddr(s); {
		case addr.Is4() && q.Type == dnsmessage.TypeA:
			m.Answers = append(m.Answers, dnsmessage.Resource{Header: header, Body: &dnsmessage.AResource{A: addr.As4()}})
		case addr.Is6() && q.Type == dnsmessage.TypeAAAA:
			m.Answers = append(m.Answers, dnsmessage.Resource{Header: header, Body: &dnsmessage.AAAAResource{AAAA: addr.As16()}})
		}
	}
	packed, _ := m.Pack() // its parts were just unpacked
	return packed
}

func TestNameWhileDNSIsDown(t *testing.T) {
	t.Parallel()
	r := newRig(t, netlab.Options{})
	r.relay("lwo2")
	config := r.fullTunnel()
	inside := r.Client.RecordTunnel()
	start := func() *netlab.Process {
		return r.proxy(wireguard(config), r.via(relayName, "lwo2"), resolver, killSwitch)
	}
	proxy := start()
	probe := r.startLeakProbe()
	r.Client.WgQuick("up", config)
	proxy.WaitFor("the candidate to fail", func() bool {
		c := r.status().Candidates[0]
		return c.State == "failed" && strings.Contains(c.Error, "look up "+relayName)
	})

	stop := r.serveDNS(netlab.Server4)
	r.ping("DNS came up")
	netlab.WaitFor(t, "the resolver to be shut out again", func() bool { return !r.lets(dnsServer) })

	stop()
	proxy.Kill()
	start()
	r.ping("restart with DNS down")
	probe.wantOnly("with a host name", append(endpoints(netlab.Server4, "lwo2"), dnsServer)...)
	r.none("look-ups in the tunnel", keep(inside.Take(), func(p netlab.Packet) bool { return p.To == dnsServer.Addr }))
}

func TestNameWithADeadAddress(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ scheme, dead, live string }{
		{"lwo2", dead4, netlab.Server6}, {"lwo2", dead6, netlab.Server4}, {"tcp", dead4, netlab.Server6},
	} {
		t.Run(c.scheme+" "+c.dead, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, netlab.Options{})
			r.relay(c.scheme)
			r.serveDNS(c.dead, c.live)
			config := r.fullTunnel()
			r.proxy(wireguard(config), r.via(relayName, c.scheme), resolver, killSwitch)
			r.Client.WgQuick("up", config)
			r.ping("start")
			if got := r.connected().Endpoint; !strings.Contains(got, c.live) {
				t.Errorf("connected to %s, want %s", got, c.live)
			}
		})
	}
}
