package netlab

import (
	"bytes"
	"fmt"
	"net"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/wgmux/wgmux/internal/testkit/testenv"
)

// Detour returns an address on an uplink whose datagrams reach a UDP port of
// the server, and come back, with a round trip added. It serves one client at
// a time, and leaves the uplink its offloads, which [Lab.Line] does not.
func (l *Lab) Detour(uplink, port int, roundTrip time.Duration) string {
	l.t.Helper()
	var front, back *net.UDPConn
	l.Middle.Do(func() {
		var err error
		front, err = net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(192, 0, 2, byte(4*uplink+1))})
		testenv.Check(l.t, err)
		back, err = net.ListenUDP("udp4", nil)
		testenv.Check(l.t, err)
	})
	l.t.Cleanup(func() {
		front.Close()
		back.Close()
	})
	var client, server atomic.Pointer[netip.AddrPort]
	server.Store(new(netip.MustParseAddrPort(fmt.Sprint(Server4, ":", port))))
	go delay(front, back, &client, &server, roundTrip/2)
	go delay(back, front, &server, &client, roundTrip/2)
	return front.LocalAddr().String()
}

func delay(in, out *net.UDPConn, from, to *atomic.Pointer[netip.AddrPort], d time.Duration) {
	type datagram struct {
		data []byte
		due  time.Time
	}
	line := make(chan datagram, 8192)
	defer close(line)
	go func() {
		for next := range line {
			time.Sleep(time.Until(next.due))
			if to.Load() != nil {
				_, _ = out.WriteToUDPAddrPort(next.data, *to.Load()) // a failure is a loss
			}
		}
	}()
	_ = in.SetReadBuffer(4 << 20) // the default does for slow links
	for buffer := make([]byte, 2048); ; {
		n, sender, err := in.ReadFromUDPAddrPort(buffer)
		if err != nil {
			return
		}
		from.Store(&sender)
		line <- datagram{bytes.Clone(buffer[:n]), time.Now().Add(d)}
	}
}

// Lose drops a share of an uplink's packets, in both directions. It acts as
// they arrive, where shaping has cut any offload batch into packets.
func (l *Lab) Lose(uplink, percent int) {
	l.t.Helper()
	for _, h := range []*Host{l.Client, l.Middle} {
		h.Nft(fmt.Sprintf(`table inet loss%[1]d
delete table inet loss%[1]d
table inet loss%[1]d { chain in { type filter hook prerouting priority -300; iifname "up%[1]d" numgen random mod 100 offset 1 <= %[2]d drop; }; }`,
			uplink, percent))
	}
}
