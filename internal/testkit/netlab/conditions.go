package netlab

import (
	"cmp"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"time"
)

// Conditions are what a [Line] does to packets, in each direction by itself.
// The zero value does nothing.
type Conditions struct {
	// Delay is one way.
	Delay time.Duration
	// Loss is the share of packets that vanish, from 0 to 1.
	Loss float64
	// Kbit limits the rate, in kilobits of IP packets a second.
	Kbit int
	// Queue is the longest that a packet waits for the rate, before it is
	// dropped instead. The default is 50 ms.
	Queue time.Duration
	// MTU is the largest IP packet that passes. No ICMP tells of the others.
	MTU int
}

// Traffic selects packets. The zero value selects all.
type Traffic struct {
	Protocol Protocol
	// Port is the server's. Only the first fragment of a packet has one.
	Port      uint16
	Direction Direction
}

// A Protocol is an IP protocol number. Zero stands for any.
type Protocol uint8

// The protocols that have ports.
const (
	TCP Protocol = tcp
	UDP Protocol = udp
)

// A Direction is as the client sees it. Zero stands for both.
type Direction uint8

// Towards the server, and from it.
const (
	Up Direction = iota + 1
	Down
)

func (t Traffic) selects(packet Traffic) bool {
	protocol := t.Protocol == 0 || t.Protocol == packet.Protocol
	port := t.Port == 0 || t.Port == packet.Port
	direction := t.Direction == 0 || t.Direction == packet.Direction
	return protocol && port && direction
}

// classify describes an IP packet that the kernel has made.
func classify(packet []byte, direction Direction) Traffic {
	t := Traffic{Direction: direction}
	var payload []byte
	var offset uint16 // of a fragment
	switch {
	case packet[0]>>4 == 4:
		t.Protocol = Protocol(packet[9])
		offset = binary.BigEndian.Uint16(packet[6:]) & 0x1fff
		payload = packet[4*(packet[0]&15):]
	case packet[6] == fragment:
		t.Protocol = Protocol(packet[40])
		offset = binary.BigEndian.Uint16(packet[42:]) >> 3
		payload = packet[48:]
	default:
		t.Protocol = Protocol(packet[6])
		payload = packet[40:]
	}
	hasPorts := t.Protocol == TCP || t.Protocol == UDP
	if !hasPorts || offset != 0 {
		return t
	}
	if direction == Up {
		payload = payload[2:]
	}
	t.Port = binary.BigEndian.Uint16(payload)
	return t
}

// A rule is conditions for some traffic, and their state in one direction.
type rule struct {
	Traffic
	Conditions
	busyUntil time.Time // when the rate's queue is empty
}

// A rulebook decides the fate of one direction's packets.
type rulebook struct {
	rules  []*rule
	random *rand.Rand
}

func newRulebook(direction Direction) rulebook {
	return rulebook{random: rand.New(rand.NewPCG(1, uint64(direction)))}
}

func (b *rulebook) set(t Traffic, c Conditions) {
	i := slices.IndexFunc(b.rules, func(r *rule) bool { return r.Traffic == t })
	if i < 0 {
		b.rules = append(b.rules, &rule{Traffic: t, Conditions: c})
	} else {
		b.rules[i].Conditions = c
	}
}

// arrival returns when a packet that is sent now arrives, if it does.
func (b *rulebook) arrival(packet Traffic, size int, now time.Time) (at time.Time, ok bool) {
	var met []*rule
	for _, r := range b.rules {
		if !r.selects(packet) {
			continue
		}
		if b.drops(r, size, now) {
			return time.Time{}, false
		}
		met = append(met, r)
	}
	// Only now, so that a packet which one rule drops takes no other's rate.
	var wait, delay time.Duration
	for _, r := range met {
		wait = max(wait, r.enqueue(size, now))
		delay += r.Delay
	}
	return now.Add(wait + delay), true
}

func (b *rulebook) drops(r *rule, size int, now time.Time) bool {
	tooLarge := r.MTU > 0 && size > r.MTU
	queueFull := r.Kbit > 0 && r.busyUntil.Sub(now) > cmp.Or(r.Queue, 50*time.Millisecond)
	return tooLarge || queueFull || b.random.Float64() < r.Loss
}

// enqueue returns how long it takes until the packet's last bit has left.
func (r *rule) enqueue(size int, now time.Time) time.Duration {
	if r.Kbit == 0 {
		return 0
	}
	if r.busyUntil.Before(now) {
		r.busyUntil = now
	}
	r.busyUntil = r.busyUntil.Add(time.Duration(8*size) * time.Millisecond / time.Duration(r.Kbit))
	return r.busyUntil.Sub(now)
}
