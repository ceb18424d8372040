package stream

import (
	"math"
	"time"

	"golang.org/x/sys/unix"

	"github.com/wgmux/wgmux/internal/carrier/congestion"
)

// A control carries out what package congestion decides. The system may allow
// a user no other algorithm than its default, and then that stays.
type control struct {
	started bool
	watch   *congestion.Watch // while BBR may follow
	brake   *congestion.Brake // under BBR
	maxRate int32             // as the kernel has it
}

func (c *control) follow(fd uintptr, info *unix.TCPInfo) {
	r := reading(info)
	switch {
	case !c.started:
		c.started = true
		if useAlgorithm(fd, "cubic") {
			c.watch = new(congestion.Watch)
		} else {
			c.tryBBR(fd)
		}
	case c.brake != nil:
		c.limitRate(fd, c.brake.Limit(r))
	case c.watch != nil && c.watch.IsLossy(r):
		c.watch = nil
		c.tryBBR(fd)
	}
}

func (c *control) tryBBR(fd uintptr) {
	if useAlgorithm(fd, "bbr") {
		c.brake = new(congestion.Brake)
	}
}

func useAlgorithm(fd uintptr, name string) bool {
	return unix.SetsockoptString(int(fd), unix.IPPROTO_TCP, unix.TCP_CONGESTION, name) == nil
}

func (c *control) noteWait() {
	if c.brake != nil {
		c.brake.NoteWait()
	}
}

// limitRate takes bytes a second, or zero for any number.
func (c *control) limitRate(fd uintptr, limit float64) {
	rate := int32(-1)
	if limit > 0 && limit < math.MaxInt32 {
		rate = int32(limit)
	}
	if rate != c.maxRate {
		c.maxRate = rate
		setOption(fd, unix.SOL_SOCKET, unix.SO_MAX_PACING_RATE, rate)
	}
}

func reading(info *unix.TCPInfo) congestion.Reading {
	return congestion.Reading{
		At:        time.Now(),
		RoundTrip: time.Duration(info.Rtt) * time.Microsecond,
		Shortest:  time.Duration(info.Min_rtt) * time.Microsecond,
		Bytes:     info.Bytes_sent,
		Sent:      info.Data_segs_out,
		Resent:    info.Total_retrans,
		Arrived:   info.Delivered,
	}
}
