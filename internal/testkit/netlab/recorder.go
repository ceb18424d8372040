package netlab

import (
	"net"
	"testing"

	"github.com/wgmux/wgmux/internal/testkit/testenv"
)

// A Recorder sees IP packets as they are handed to a device, which is after
// every firewall. It has room for some 100,000 between calls of Take.
type Recorder struct {
	t      testing.TB
	socket int
	// wanted picks devices by index and by link-layer type.
	wanted func(index int, ethernet bool) bool
}

// Record starts to record what leaves the client on any uplink: the leak probe.
func (l *Lab) Record() *Recorder {
	l.t.Helper()
	return l.Client.record(func(_ int, ethernet bool) bool { return ethernet })
}

// RecordTunnel starts to record what the host sends into its tunnel, which need
// not exist yet.
func (h *Host) RecordTunnel() *Recorder {
	h.t.Helper()
	const loopback = 1
	return h.record(func(index int, ethernet bool) bool { return !ethernet && index != loopback })
}

// RecordDevice starts to record what the host sends into one existing device.
func (h *Host) RecordDevice(name string) *Recorder {
	h.t.Helper()
	var device *net.Interface
	var err error
	h.Do(func() { device, err = net.InterfaceByName(name) })
	testenv.Check(h.t, err)
	return h.record(func(index int, _ bool) bool { return index == device.Index })
}

func (h *Host) record(wanted func(int, bool) bool) *Recorder {
	h.t.Helper()
	r := &Recorder{t: h.t, wanted: wanted}
	h.Do(func() { testenv.Check(h.t, r.open()) })
	return r
}

// Take returns the packets since the last call. It fails the test if any were
// missed, so an empty result means that none were sent.
func (r *Recorder) Take() []Packet {
	r.t.Helper()
	packets, err := r.drain()
	testenv.Check(r.t, err)
	return packets
}
