package inside

import (
	"bytes"
	"net/netip"
	"testing"
)

func FuzzPackets(f *testing.F) {
	for _, addr := range []netip.Addr{nowhere4, nowhere6} {
		sent := make(chan []byte, 1)
		n := packetNetwork{own: addr, send: func(packet []byte) { sent <- packet }}
		n.write(addr, udp, 1, familyOf(addr).echoRequest(7, 1, smallPing))
		packet := <-sent
		f.Add(packet)
		f.Add(append([]byte{familyOf(addr).exceeded, 0, 0, 0, 0, 0, 0, 0}, packet...))
	}
	f.Fuzz(func(t *testing.T, packet []byte) {
		if from, protocol, payload := parsePacket(packet); !bytes.HasSuffix(packet, payload) || (protocol != 0 && !from.IsValid()) {
			t.Errorf("got %v, %d, % x", from, protocol, payload)
		}
		for _, addr := range []netip.Addr{nowhere4, nowhere6} {
			if _, ours := familyOf(addr).answers(packet, 7); ours && !bytes.Contains(packet, []byte{0, 7}) {
				t.Error("it answers a ping that it does not name")
			}
		}
	})
}
