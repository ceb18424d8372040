//go:build !plainudp

package quic

import (
	"bytes"
	"encoding/binary"
	"errors"
	"net"
	"slices"
	"testing"
	"testing/synctest"

	"golang.org/x/sys/unix"

	"github.com/wgmux/wgmux/internal/testkit/testenv"
)

// askGSO returns the control message that quic-go sends with ordinary packets.
func askGSO() []byte {
	oob := make([]byte, unix.CmsgSpace(2))
	header := unix.Cmsghdr{Level: unix.SOL_UDP, Type: unix.UDP_SEGMENT}
	header.SetLen(unix.CmsgLen(2))
	testenv.Must(binary.Encode(oob, binary.NativeEndian, header))
	binary.NativeEndian.PutUint16(oob[unix.CmsgLen(0):], maxPacket)
	return oob
}

// A kernel cuts writes up as GSO does.
type kernel struct {
	writes  int
	packets [][]byte
	to      []*net.UDPAddr
	noGSO   bool
}

func (k *kernel) write(p, oob []byte, to *net.UDPAddr) (int, int, error) {
	size := len(p)
	if field := segmentSize(oob); field != nil && binary.NativeEndian.Uint16(field) > 0 {
		size = int(binary.NativeEndian.Uint16(field))
		if k.noGSO {
			return 0, 0, unix.EIO
		}
	}
	if len(p) > maxRun || len(p) > size*maxSegments {
		return 0, 0, unix.EINVAL
	}
	k.writes++
	for packet := range slices.Chunk(bytes.Clone(p), size) {
		k.packets = append(k.packets, packet)
		k.to = append(k.to, to)
	}
	return len(p), len(oob), nil
}

func TestGatheringKeepsEachPacket(t *testing.T) { synctest.Test(t, testGathering) }

func testGathering(t *testing.T) {
	a := new(net.UDPAddr)
	b := new(net.UDPAddr)
	var got, want kernel
	g := gatherer{write: got.write, scheduled: true} // so only a write ends a run
	for i, run := range []struct {
		count, size int
		oob         []byte
		to          *net.UDPAddr
	}{
		{3, 700, askGSO(), a},
		{2, 600, askGSO(), a}, // the first ends the last run
		{2, 900, askGSO(), a},
		{2, 900, askGSO(), b},
		{65, 100, askGSO(), a},
		{50, 1400, askGSO(), a},
		{1, 2*maxPacket + 1, askGSO(), a},
		{1, 50, askGSO(), a},
		{1, 50, nil, a},
	} {
		for j := range run.count {
			p := bytes.Repeat([]byte{byte(i), byte(j)}, run.size)[:run.size]
			for _, write := range []writeFunc{want.write, g.add} {
				if _, _, err := write(p, run.oob, run.to); err != nil {
					t.Fatal(err)
				}
			}
		}
	}
	if !slices.EqualFunc(got.packets, want.packets, bytes.Equal) || !slices.Equal(got.to, want.to) || got.writes != 13 {
		t.Errorf("%d packets in %d writes, want the same %d in 13", len(got.packets), got.writes, len(want.packets))
	}
}

func TestRefusedGSOLosesNothingAndIsReported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		k := kernel{noGSO: true}
		to := new(net.UDPAddr)
		write := gather(k.write)
		if _, _, err := write([]byte("first"), askGSO(), to); !errors.Is(err, unix.EIO) {
			t.Errorf("the first write: %v", err)
		}
		_, _, err := write([]byte("held"), askGSO(), to)
		synctest.Wait()
		if err != nil || len(k.packets) != 1 {
			t.Errorf("%d packets left, %v", len(k.packets), err)
		}
		if _, _, err := write([]byte("next"), askGSO(), to); !errors.Is(err, unix.EIO) {
			t.Errorf("the next write: %v", err)
		}
	})
}
