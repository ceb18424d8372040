//go:build !plainudp

package quic

import (
	"encoding/binary"
	"net"
	"slices"
	"testing"
	"time"

	"golang.org/x/net/ipv4"

	"github.com/wgmux/wgmux/internal/testkit/testenv"
)

func TestRunsAreReadAsPackets(t *testing.T) {
	server := testenv.Must(net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)}))
	defer server.Close()
	client := testenv.Must(net.DialUDP("udp", nil, server.LocalAddr().(*net.UDPAddr)))
	defer client.Close()
	_ = server.SetReadDeadline(time.Now().Add(30 * time.Second))
	read := scatter(server)
	messages := make([]ipv4.Message, 2)
	for i := range messages {
		messages[i] = ipv4.Message{Buffers: [][]byte{make([]byte, 10)}, OOB: make([]byte, 128)}
	}
	for _, c := range []struct {
		sent string
		size uint16
		want []string
	}{
		{"first", 0, []string{"first"}},
		{"aaabbbcccddde", 3, []string{"aaa", "bbb", "ccc", "ddd", "e"}},
		{"", 0, []string{""}},
		{"cut to fit a buffer", 12, []string{"cut to fit", " buffer"}},
	} {
		oob := askGSO()
		binary.NativeEndian.PutUint16(segmentSize(oob), c.size)
		if _, _, err := client.WriteMsgUDP([]byte(c.sent), oob, nil); err != nil {
			t.Fatal(err)
		}
		var got []string
		for len(got) < len(c.want) {
			for _, m := range messages[:testenv.Must(read(messages, 0))] {
				got = append(got, string(m.Buffers[0][:m.N]))
				if m.Addr.String() != client.LocalAddr().String() {
					t.Errorf("from %v", m.Addr)
				}
			}
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}
