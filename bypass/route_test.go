package bypass_test

import (
	"net"
	"slices"
	"testing"

	"github.com/wgmux/wgmux/bypass"
	"github.com/wgmux/wgmux/internal/host/marker"
	"github.com/wgmux/wgmux/internal/testkit/netlab"
)

// Mark 7 and the name up1 both lead to the second uplink.
func TestSocketsTakeTheirRoute(t *testing.T) {
	lab := netlab.New(t, netlab.Options{Uplinks: 2})
	lab.Client.IP("route add default via 192.0.2.5 table 7\nroute add default via 2001:db8:c1::1 table 7\nrule add fwmark 7 table 7")
	lab.Client.Run("ip", "-6", "rule", "add", "fwmark", "7", "table", "7")
	uplinks := []*netlab.Recorder{lab.Client.RecordDevice("up0"), lab.Client.RecordDevice("up1")}
	var listener net.Listener
	var err error
	lab.Server.Do(func() { listener, err = net.Listen("tcp", ":9") })
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()

	for _, network := range []string{"udp", "tcp"} {
		for _, host := range []string{netlab.Server4, netlab.Server6} {
			open := func(hook bypass.Hook) (conn net.Conn) {
				t.Helper()
				lab.Client.Do(func() { conn, err = dial(hook, network, net.JoinHostPort(host, "9")) })
				if err != nil {
					t.Fatal(err)
				}
				t.Cleanup(func() { conn.Close() })
				return conn
			}
			expect := func(what string, conn net.Conn, uplink int) {
				t.Helper()
				uplinks[uplink].Take()
				netlab.WaitFor(t, network+" to "+host+": "+what, func() bool {
					_, _ = conn.Write([]byte("x")) // an earlier one may have been refused
					return slices.ContainsFunc(uplinks[uplink].Take(), func(p netlab.Packet) bool { return p.From.String() == conn.LocalAddr().String() })
				})
			}
			var m marker.Marker
			set := func(mark uint32) {
				t.Helper()
				if err := m.Set(mark); err != nil {
					t.Fatal(err)
				}
			}
			expect("Mark", open(bypass.Mark(7)), 1)
			expect("Interface", open(bypass.Interface("up1")), 1)
			early := open(m.Hook())
			open(m.Hook()).Close()
			expect("before Set", early, 0)
			set(7)
			expect("a connected socket after Set", early, 1)
			late := open(m.Hook())
			expect("a new socket after Set", late, 1)
			set(0)
			expect("a marked socket after Set(0)", late, 0)
			expect("a new socket after Set(0)", open(m.Hook()), 0)
		}
	}
}
