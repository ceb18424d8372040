package wgstack

import (
	"io"
	"net/netip"
	"slices"
	"testing"
	"time"

	"gvisor.dev/gvisor/pkg/tcpip/adapters/gonet"
	"gvisor.dev/gvisor/pkg/tcpip/header"

	"github.com/wgmux/wgmux/internal/testkit/testenv"
)

// newBareStack has no WireGuard, so that a test can tell segments apart.
func newBareStack(t *testing.T, addr netip.Addr) *Stack {
	s := newStack(Config{Addresses: []netip.Prefix{netip.PrefixFrom(addr, 32)}, MTU: 1280})
	testenv.Check(t, s.setUpIP())
	t.Cleanup(func() {
		s.ip.Destroy()
		s.link.Close()
	})
	return s
}

// carry passes packets on, but for those segments with data whose numbers are listed.
func carry(from, to *Stack, lost []int) {
	buffers := [][]byte{make([]byte, from.MTU())}
	sizes := make([]int, 1)
	for segments := 0; ; {
		if _, err := from.link.Read(buffers, sizes, 0); err != nil {
			return
		}
		packet := header.IPv4(buffers[0][:sizes[0]])
		if len(header.TCP(packet.Payload()).Payload()) > 0 {
			segments++
			if slices.Contains(lost, segments) {
				continue
			}
		}
		_, _ = to.link.Write([][]byte{packet}, 0) // it cannot fail
	}
}

func upload(t *testing.T, size int64, lost []int) {
	far := netip.MustParseAddrPort("10.99.0.1:80")
	client := newBareStack(t, netip.MustParseAddr("10.99.0.2"))
	server := newBareStack(t, far.Addr())
	go carry(client, server, lost)
	go carry(server, client, nil)
	listener := testenv.Must(gonet.ListenTCP(server.ip, fullAddress(far), familyOf(far.Addr())))
	sender := testenv.Must(client.connect(t.Context(), far))
	receiver := testenv.Must(listener.Accept())
	testenv.Check(t, receiver.SetDeadline(time.Now().Add(time.Minute)))
	testenv.Must(sender.Write(make([]byte, size)))
	if n, err := io.CopyN(io.Discard, receiver, size); err != nil {
		t.Errorf("with segments %v lost, %d of %d bytes came: %v", lost, n, size, err)
	}
}

// Loss early on makes gVisor count too few segments in flight. Then the last is lost, and its probe.
func TestAnUploadEndsAfterItsTailIsLostTwice(t *testing.T) {
	upload(t, 15_600, []int{1, 2, 14, 16})
	upload(t, 19_200, []int{3, 13, 17, 19})
	upload(t, 20_400, []int{4, 6, 19, 20})
}
