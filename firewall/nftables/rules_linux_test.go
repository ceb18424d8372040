package nftables

import (
	"errors"
	"io"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/internal/testkit/netlab"
	"github.com/wgmux/wgmux/internal/testkit/testenv"
)

func TestWhatPasses(t *testing.T) {
	r := newRig(t)
	k := r.open(Options{})
	for _, server := range []string{netlab.Server4, netlab.Server6} {
		a := udp(server, 4000)
		b := tcp(server, 443)
		r.expect(probe{to: a, mark: mark}, probe{to: b, mark: mark})
		testenv.Check(t, k.Allow([]firewall.Endpoint{a, b}))
		r.expect(
			probe{to: a, mark: mark, leaves: true}, probe{to: b, mark: mark, leaves: true},
			probe{to: a}, probe{to: b}, probe{to: a, mark: mark + 1},
			probe{to: tcp(server, 4000), mark: mark}, probe{to: udp(server, 443), mark: mark},
			probe{to: udp(server+"0", 4000), mark: mark}, probe{to: udp(server, 67), from: 68},
		)
		testenv.Check(t, k.Allow([]firewall.Endpoint{b}))
		r.expect(probe{to: a, mark: mark}, probe{to: b, mark: mark, leaves: true})
	}
	testenv.Check(t, k.Allow([]firewall.Endpoint{udp("::ffff:"+netlab.Server4, 1)}))
	r.Client.IP("neigh flush all") // neighbour discovery has to pass
	testenv.Check(t, k.Allow(append(k.allowed, udp(netlab.Server6, 1))))
	r.expect(
		probe{to: udp(netlab.Server4, 1), mark: mark, leaves: true}, probe{to: udp(netlab.Server6, 1), mark: mark, leaves: true},
		probe{to: udp("255.255.255.255", 67), from: 68, leaves: true}, probe{to: udp("192.168.1.1", 67), from: 68, leaves: true},
		probe{to: udp("ff02::1:2%2", 547), from: 546, leaves: true},
		probe{to: udp("255.255.255.255", 67)}, probe{to: udp("192.168.1.1", 80)}, probe{to: udp("fd00::1", 80)},
	)
	r.reach("127.0.0.1", "::1")

	testenv.Check(t, k.Close())
	testenv.Check(t, k.Close())
	r.expect(probe{to: udp(netlab.Server4, 9), leaves: true})
	if err := k.Allow(nil); !errors.Is(err, net.ErrClosed) || r.Client.Nft("list tables") != "" {
		t.Errorf("after Close, Allow gave %v and the tables are %q", err, r.Client.Nft("list tables"))
	}
}

func TestLAN(t *testing.T) {
	r := newRig(t)
	k := r.open(Options{AllowLAN: true})
	for _, lan := range []string{"192.168.1.1", "172.31.0.1", "fd00::1"} {
		r.expect(
			probe{to: udp(lan, 631), leaves: true}, probe{to: tcp(lan, 22), leaves: true},
			probe{to: udp(lan, 53)}, probe{to: tcp(lan, 53)}, probe{to: tcp(lan, 853)}, probe{to: udp(lan, 51820), mark: mark},
		)
		testenv.Check(t, k.Allow([]firewall.Endpoint{udp(lan, 53)}))
		r.expect(probe{to: udp(lan, 53), mark: mark, leaves: true}, probe{to: udp(lan, 53)})
	}
	r.expect(probe{to: udp("224.0.0.251", 5353), leaves: true}, probe{to: udp("172.32.0.1", 631)}, probe{to: udp(netlab.Server6, 631)})
}

func TestLimits(t *testing.T) {
	r := newRig(t)
	k := r.open(Options{})
	var many []firewall.Endpoint
	for port := range uint16(maxEndpoints) {
		many = append(many, udp(netlab.Server6, port+1))
	}
	testenv.Check(t, k.Allow(many))
	if k.Allow(append(many, many[0])) == nil || k.Allow([]firewall.Endpoint{{}}) == nil {
		t.Error("allowed too many endpoints, or an empty one")
	}
	r.expect(probe{to: many[maxEndpoints-1], mark: mark, leaves: true})
}

func TestFullTunnel(t *testing.T) {
	r := newRig(t)
	server := udp(netlab.Server4, netlab.WireGuardPort)
	r.Server.WireGuard(netlab.TunnelOptions{})
	k := r.open(Options{}) // before the interface exists
	r.wire.Take()
	r.flood()
	config := r.Client.ConfigFile(netlab.TunnelOptions{Endpoint: server.Addr.String(), Full: true, FwMark: mark})
	testenv.Check(t, k.Allow([]firewall.Endpoint{server}))
	r.Client.WgQuick("up", config)
	r.reach(netlab.ServerInside4, netlab.ServerInside6)
	r.noLeaks(server)

	// Another table sends packets that were bound for the tunnel around it.
	testenv.Check(t, k.Allow(nil))
	r.wire.Take()
	r.Client.Nft("table inet other { chain out { type route hook output priority mangle; udp dport 9 meta mark set 0xca6c; }; }")
	r.Client.FirstPing(netlab.ServerInside4, 100*time.Millisecond)
	r.Client.WgQuick("down", config)
	r.Client.FirstPing(netlab.Server4, 100*time.Millisecond)
	r.noLeaks()
}

// Here the middle host has the kill switch, and forwards for the client.
func TestForwarding(t *testing.T) {
	r := newRig(t)
	wan := r.Middle.RecordDevice("wan")
	for tunnel, passes := range map[string]bool{"wan": true, "wa": false} {
		var k *KillSwitch
		var err error
		r.Middle.Do(func() { k, err = Open(Options{Tunnel: tunnel, Mark: mark}) })
		testenv.Check(t, err)
		wan.Take()
		if passes {
			r.reach(netlab.Server4, netlab.Server6)
		} else {
			r.Client.FirstPing(netlab.Server4, 100*time.Millisecond)
			r.Client.FirstPing(netlab.Server6, 100*time.Millisecond)
		}
		if got := netlab.Leaks(wan.Take()); (len(got) > 0) != passes {
			t.Errorf("with the tunnel %s, forwarded %v", tunnel, got)
		}
		testenv.Check(t, k.Close())
	}
}

func TestRestoreMark(t *testing.T) {
	r := newRig(t)
	r.Client.WgQuick("up", r.Client.ConfigFile(netlab.TunnelOptions{Full: true, FwMark: mark}))
	r.Client.Sysctl("net/ipv4/conf/all/rp_filter", "1")
	var listener net.Listener
	var err error
	r.Server.Do(func() { listener, err = net.Listen("tcp", ":443") })
	testenv.Check(t, err)
	defer listener.Close()
	server := tcp(netlab.Server4, 443)

	var first, second io.Closer
	r.Client.Do(func() {
		first, err = RestoreMark(mark)
		testenv.Check(t, err)
		second, err = RestoreMark(mark)
		testenv.Check(t, err)
	})
	testenv.Check(t, first.Close()) // leaves the second's rules alone
	conn, err := r.dial(0, server, mark, time.Minute)
	testenv.Check(t, err)
	accepted, err := listener.Accept()
	testenv.Check(t, err)
	defer accepted.Close()

	// The socket vanishes unannounced, so the server's next data draws a reset.
	tunnel := r.Client.RecordDevice(r.Client.Tunnel)
	r.Client.Nft("table inet other { chain out { type filter hook output priority raw; tcp dport 443 drop; }; }")
	testenv.Check(t, errors.Join(conn.(*net.TCPConn).SetLinger(0), conn.Close()))
	r.Client.Nft("delete table inet other")
	netlab.WaitFor(t, "a reset", func() bool { _, err := accepted.Write([]byte("x")); return err != nil })
	if inside := tunnel.Take(); slices.ContainsFunc(inside, func(p netlab.Packet) bool { return p.To == server.Addr }) {
		t.Errorf("outer packets entered the tunnel: %v", inside)
	}

	testenv.Check(t, second.Close())
	if conn, err := r.dial(0, server, mark, 300*time.Millisecond); err == nil {
		conn.Close()
		t.Error("connected without the table, so this test proves nothing")
	}
	testenv.Check(t, r.open(Options{}).Allow([]firewall.Endpoint{server}))
	conn, err = r.dial(0, server, mark, time.Minute)
	testenv.Check(t, err)
	conn.Close()
}
