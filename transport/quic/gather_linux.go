//go:build !plainudp

package quic

import (
	"bytes"
	"encoding/binary"
	"net"
	"runtime"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/wgmux/wgmux/internal/carrier/udpio"
)

// Limits of one write with GSO.
const (
	maxSegments = 64
	maxRun      = 1<<16 - 1 - ipv6Headers
)

// A packet that comes this soon after a write to its peer was already waiting for it.
const burstGap = 5 * time.Microsecond

// A gatherer joins packets of one size into one write with GSO. quic-go does
// that only for packets that are full to the byte, which datagrams never make.
//
// The first packet of a burst leaves at once. Later ones are held as a run,
// until one does not continue it or a new goroutine gets its turn.
type gatherer struct {
	write writeFunc

	mu        sync.Mutex
	run, oob  []byte
	size      int // of each packet; the last may be shorter
	to        *net.UDPAddr
	scheduled bool
	wrote     time.Time
	wroteTo   *net.UDPAddr
	failed    *net.UDPAddr // its next write is direct, so that quic-go sees the error
}

func writer(udp *net.UDPConn) writeFunc { return udpio.NewMessageWriter(udp).Write }

func gather(write writeFunc) writeFunc { return (&gatherer{write: write}).add }

func (g *gatherer) add(p, oob []byte, to *net.UDPAddr) (n, oobn int, err error) {
	if g.hold(p, oob, to) {
		return len(p), len(oob), nil
	}
	// Not under the lock, where each of a crowd would wait with a buffer of 20 KiB.
	n, oobn, err = g.write(p, oob, to)
	g.mu.Lock()
	defer g.mu.Unlock()
	g.noteWrite(to)
	return n, oobn, err
}

// hold adds p to a run, or else reports that the caller must write it.
func (g *gatherer) hold(p, oob []byte, to *net.UDPAddr) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	// quic-go names no segment size for handshakes, probes of the MTU and
	// goodbyes, or where GSO does not work.
	field := segmentSize(oob)
	single := field != nil && len(p) <= int(binary.NativeEndian.Uint16(field))
	inBurst := len(g.run) > 0 && to == g.to
	inBurst = inBurst || (to == g.wroteTo && time.Since(g.wrote) <= burstGap)
	if len(g.run) > 0 && (!single || !g.continues(p, oob, to)) {
		g.flush()
	}
	if to == g.failed {
		g.failed = nil
		return false
	}
	if !single || !inBurst {
		return false
	}
	if len(g.run) == 0 {
		g.size = len(p)
		g.oob = append(g.oob[:0], oob...)
		g.to = to
	}
	g.run = append(g.run, p...)
	if !g.scheduled {
		g.scheduled = true
		go g.flushSoon()
	}
	return true
}

func (g *gatherer) noteWrite(to *net.UDPAddr) {
	g.wrote = time.Now()
	g.wroteTo = to
}

// continues compares addresses as pointers, since quic-go keeps one for each path.
func (g *gatherer) continues(p, oob []byte, to *net.UDPAddr) bool {
	sameWay := to == g.to && bytes.Equal(oob, g.oob)
	aligned := len(p) <= g.size && len(g.run)%g.size == 0 // only the last segment may be short
	fits := len(g.run)+len(p) <= min(maxRun, maxSegments*g.size)
	return sameWay && aligned && fits
}

func (g *gatherer) flushSoon() {
	runtime.Gosched() // quic-go's goroutines may be ready with more
	g.mu.Lock()
	defer g.mu.Unlock()
	g.scheduled = false
	if len(g.run) > 0 {
		g.flush()
	}
}

func (g *gatherer) flush() {
	field := segmentSize(g.oob)
	binary.NativeEndian.PutUint16(field, uint16(g.size))
	if _, _, err := g.write(g.run, g.oob, g.to); err != nil {
		g.failed = g.to
		clear(field) // it may be only GSO that was refused
		for p := range slices.Chunk(g.run, g.size) {
			if _, _, err := g.write(p, g.oob, g.to); err != nil {
				break
			}
		}
	}
	g.run = g.run[:0]
	g.noteWrite(g.to)
}

// segmentSize returns the two bytes of oob that ask for GSO, or nil.
func segmentSize(oob []byte) []byte { return udpOption(oob, unix.UDP_SEGMENT) }

// udpOption returns the data of one of oob's control messages, or nil.
func udpOption(oob []byte, option int32) []byte {
	for len(oob) >= unix.SizeofCmsghdr {
		header, data, rest, err := unix.ParseOneSocketControlMessage(oob)
		if err != nil {
			break
		}
		if header.Level == unix.SOL_UDP && header.Type == option {
			return data
		}
		oob = rest
	}
	return nil
}
