package awg

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"time"
)

// A signature is one of I1 to I5: a decoy that looks like another protocol.
type signature struct {
	tags []tag
	size int
}

// A tag is one part of a signature, such as <r 8>.
type tag struct {
	name  string
	size  int
	bytes []byte // of <b>
}

const (
	letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	digits  = "0123456789"
)

// parseSignature skips what is between tags, as AmneziaWG does.
func parseSignature(text string) (s signature, _ error) {
	for count := 1; ; count++ {
		_, rest, found := strings.Cut(text, "<")
		if !found {
			return s, nil
		}
		inside, rest, closed := strings.Cut(rest, ">")
		if !closed {
			return s, fmt.Errorf("tag %d has no >; keep the whole value on one line", count)
		}
		t, err := parseTag(inside)
		if err != nil {
			return s, fmt.Errorf("tag %d: %w", count, err)
		}
		if t.size > 0 {
			s.tags = append(s.tags, t)
			s.size += t.size
		}
		if s.size > maxDatagram {
			return s, fmt.Errorf("the packet would have more than %d bytes", maxDatagram)
		}
		text = rest
	}
}

func parseTag(inside string) (t tag, err error) {
	var argument string
	if words := strings.Fields(inside); len(words) > 0 {
		t.name = words[0]
		argument = strings.Join(words[1:], " ")
	}
	switch t.name {
	case "b":
		t.bytes, err = hex.DecodeString(strings.TrimPrefix(argument, "0x"))
		t.size = len(t.bytes)
		if err != nil || t.size == 0 {
			err = errors.New("want pairs of hex digits, as in <b 0xc700>")
		}
	case "r", "rc", "rd", "dz":
		t.size, err = parseNumber(argument, maxDatagram)
	case "t", "c":
		t.size = 4
	case "d", "ds": // a packet's data, of which a decoy has none
	default:
		err = errors.New("want <b 0xHEX>, <r N>, <rc N>, <rd N> or <t>")
	}
	return t, err
}

// tidySignature keeps only the tags, so that the result is safe in any config.
func tidySignature(text string) (string, error) {
	s, err := parseSignature(text)
	var b strings.Builder
	for _, t := range s.tags {
		switch t.name {
		case "b":
			fmt.Fprintf(&b, "<b 0x%x>", t.bytes)
		case "t", "c":
			fmt.Fprintf(&b, "<%s>", t.name)
		default:
			fmt.Fprintf(&b, "<%s %d>", t.name, t.size)
		}
	}
	return b.String(), err
}

// write fills a datagram of s.size bytes. The count is that of earlier bursts.
func (s signature) write(datagram []byte, count uint32, d *dice) {
	for _, t := range s.tags {
		part := datagram[:t.size]
		datagram = datagram[t.size:]
		switch t.name {
		case "b":
			copy(part, t.bytes)
		case "r":
			d.fill(part)
		case "rc":
			d.spell(part, letters)
		case "rd":
			d.spell(part, digits)
		case "dz":
			clear(part)
		case "t":
			binary.BigEndian.PutUint32(part, uint32(time.Now().Unix()))
		case "c":
			binary.BigEndian.PutUint32(part, count)
		}
	}
}
