package netlab

import (
	"fmt"
	"net"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/wgmux/wgmux/firewall"
	"github.com/wgmux/wgmux/internal/testkit/testenv"
)

func TestTunnel(t *testing.T) {
	t.Parallel()
	lab := New(t, Options{Uplinks: 2})
	lab.Shape(0, 20)
	lab.Server.WireGuard(TunnelOptions{})
	endpoint := firewall.Endpoint{Addr: netip.AddrPortFrom(netip.MustParseAddr(Server6), WireGuardPort)}
	lab.Client.WgQuick("up", lab.Client.ConfigFile(TunnelOptions{Endpoint: endpoint.Addr.String(), Full: true}))
	outside, inside := lab.Record(), lab.Client.RecordDevice(lab.Client.Tunnel)
	for _, addr := range []string{ServerInside4, ServerInside6} {
		if _, ok := lab.Client.FirstPing(addr, patience); !ok {
			t.Fatalf("no reply from %s", addr)
		}
	}
	packets := outside.Take()
	if leaks := Leaks(packets, endpoint); len(leaks) > 0 || len(Leaks(packets)) == 0 {
		t.Errorf("want WireGuard and nothing else outside, got %v", packets)
	}
	if got := fmt.Sprint(inside.Take()); !strings.Contains(got, "> "+ServerInside4) {
		t.Errorf("no ping among the packets in the tunnel: %s", got)
	}
	const cut = 300 * time.Millisecond
	silence := lab.Client.LongestSilence(ServerInside4, 100*time.Millisecond, func() {
		lab.Censor(WireGuardSignature)
		time.Sleep(cut)
		lab.Censor()
	})
	if silence < cut/2 {
		t.Errorf("a cut of %v made a silence of %v", cut, silence)
	}
}

func TestCensors(t *testing.T) {
	t.Parallel()
	lab := New(t, Options{})
	arrived, returned := lab.Middle.RecordDevice("wan"), lab.Middle.RecordDevice("up0")
	var server net.PacketConn
	var err error
	lab.Server.Do(func() { server, err = net.ListenPacket("udp", ":4000") })
	testenv.Check(t, err)
	defer server.Close()
	lab.Client.FirstPing(Server4, patience) // resolves the neighbours
	for _, c := range []struct {
		censor   Censor
		up, down int
	}{
		{"", 3, 3}, {BlockPort(1), 3, 3}, {WireGuardSignature, 3, 3},
		{BlockPort(4000), 0, 0}, {BlockUpward(4000), 0, 3}, {BlockReplies(4000), 3, 0},
		{BlockAfter(4000, 3), 2, 1}, {HandshakeSizes, 0, 0}, {NoUDP, 0, 0}, {OnlyTCP443, 0, 0},
	} {
		lab.Censor(c.censor)
		var client net.Conn
		lab.Client.Do(func() { client, err = net.Dial("udp", Server4+":4000") })
		testenv.Check(t, err)
		defer client.Close()
		for range 3 {
			_, _ = client.Write(make([]byte, 148))
			_, _ = server.WriteTo(make([]byte, 92), client.LocalAddr())
		}
		lab.Censor()
		count := func(r *Recorder) int { return strings.Count(fmt.Sprint(r.Take()), "protocol 17") }
		if up, down := count(arrived), count(returned); up != c.up || down != c.down {
			t.Errorf("%q passed %d up and %d down, want %d and %d", c.censor, up, down, c.up, c.down)
		}
	}
}
