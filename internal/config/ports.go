package config

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// Ports are those of a URL: one, or a range with both its ends.
type Ports struct{ First, Last uint16 }

// String returns "4000" or "4000-4031".
func (p Ports) String() string {
	if p.isRange() {
		return fmt.Sprintf("%d-%d", p.First, p.Last)
	}
	return fmt.Sprint(p.First)
}

// Overlaps reports whether a port is in both.
func (p Ports) Overlaps(other Ports) bool { return p.First <= other.Last && other.First <= p.Last }

func (p Ports) contains(other Ports) bool { return p.First <= other.First && other.Last <= p.Last }

// lastPort serves [transport.Candidate.LastPort].
func (p Ports) lastPort() uint16 {
	if p.isRange() {
		return p.Last
	}
	return 0
}

func (p Ports) isRange() bool { return p.Last > p.First }

// splitPorts is [SplitAddress] for an address that may end in "FIRST-LAST".
func splitPorts(address, defaultPort string) (host string, p Ports, err error) {
	colon := strings.LastIndexByte(address, ':')
	first, last, isRange := strings.Cut(address[colon+1:], "-")
	isRange = isRange && colon > strings.LastIndexByte(address, ']')
	if isRange {
		address = address[:colon+1] + first
	}
	host, port, err := SplitAddress(address, defaultPort)
	if err != nil {
		return "", p, err
	}
	if !isRange {
		last = port
	}
	low, _ := strconv.ParseUint(port, 10, 16)
	high, err := strconv.ParseUint(last, 10, 16)
	if err != nil || (isRange && high <= low) {
		return "", p, errors.New("write a range of ports as FIRST-LAST, the lower first and neither above 65535")
	}
	return host, Ports{uint16(low), uint16(high)}, nil
}

// FirstPortOnly returns a URL as release 1 can read it, if it names a range of ports.
func FirstPortOnly(raw string) (single string, isRange bool) {
	l, err := parseURL(raw)
	if err != nil || !l.ports.isRange() {
		return raw, false
	}
	l.ports.Last = l.ports.First
	if _, name, named := strings.Cut(raw, "#"); named {
		return l.encode() + "#" + name, true
	}
	return l.encode(), true
}
