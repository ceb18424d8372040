package quic_test

import (
	"context"
	"net"
	"testing"

	"github.com/wgmux/wgmux/internal/testkit/testenv"
	"github.com/wgmux/wgmux/transport/quic"
)

func TestTheFirstPacketHasChromesSizeAndNoSourceID(t *testing.T) {
	server := testenv.Must(net.ListenPacket("udp", "127.0.0.1:0"))
	defer server.Close()
	ctx, cancel := context.WithCancel(t.Context())
	packet := make([]byte, 2000)
	size := make(chan int, 1)
	go func() {
		n, _, _ := server.ReadFrom(packet)
		size <- n
		cancel()
	}()
	_, _ = testenv.Must(quic.Candidate(server.LocalAddr().String(), quic.Options{})).Connect(ctx, nil)
	const destinationAt = 1 + 4 // after the flags and the version
	n := <-size
	if source := packet[destinationAt+1+int(packet[destinationAt])]; n != 1250 || source != 0 {
		t.Errorf("it has %d bytes, and a source ID of %d", n, source)
	}
}
