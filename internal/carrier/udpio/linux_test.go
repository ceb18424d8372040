//go:build linux && !plainudp

package udpio

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"golang.org/x/sys/unix"
)

// A connected socket takes only what comes from the address that it contacted.
func TestRepliesLeaveFromTheAddressContacted(t *testing.T) {
	server, atServer := listen(t, ":0")
	for _, host := range []string{"127.0.0.1", "127.0.0.77", "[::1]"} {
		client, atClient := dial(t, fmt.Sprint(host, ":", server.LocalAddr().Port()))
		batch := slices.Repeat([][]byte{[]byte(host)}, 5)
		cross(t, server, cross(t, client, Peer{}, atServer, batch), atClient, batch)
	}
}

func TestReceivesWhileEveryInboxIsLent(t *testing.T) {
	lent.Add(maxLent)
	defer lent.Add(-maxLent)
	server, arrivals := listen(t, ":0")
	client, _ := dial(t, fmt.Sprint("127.0.0.1:", server.LocalAddr().Port()))
	random := rand.New(rand.NewPCG(1, 2))
	for range 20 {
		cross(t, client, Peer{}, arrivals, randomBatch(random))
	}
}

// Linux refuses to segment for a socket that has checksums off.
func TestSendsSinglyWhereGSOIsRefused(t *testing.T) {
	server, arrivals := listen(t, "127.0.0.1:0")
	client, _ := dial(t, server.LocalAddr().String())
	_ = client.raw.Control(func(fd uintptr) {
		if err := unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_NO_CHECK, 1); err != nil {
			t.Fatal(err)
		}
	})
	cross(t, client, Peer{}, arrivals, slices.Repeat([][]byte{make([]byte, 1000)}, 50))
}

func FuzzParseAncillary(f *testing.F) {
	var a ancillary
	f.Add(slices.Clone(appendSegmentSize(a.bytes()[:0], 1452)))
	f.Fuzz(func(t *testing.T, b []byte) {
		var aligned ancillary
		n := copy(aligned.bytes(), b)
		if segment, local := parseAncillary(aligned.bytes()[:n]); n < unix.SizeofCmsghdr && (segment != 0 || local.IsValid()) {
			t.Errorf("%x gave %d and %v", b, segment, local)
		}
	})
}
