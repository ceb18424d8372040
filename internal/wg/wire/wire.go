// Package wire reads the parts of WireGuard's messages that are not encrypted.
package wire

import "encoding/binary"

// A Kind is a WireGuard message type, or Control, or Junk.
type Kind uint8

// The first four after Junk have WireGuard's numbers.
const (
	Junk Kind = iota
	Initiation
	Response
	Cookie
	Data
	// Control has the shape of Data, but a counter with its top bit set.
	// WireGuard replaces its keys at 2^60 packets, so it never sends one.
	Control
)

// Message sizes in bytes.
const (
	InitiationSize = 148
	ResponseSize   = 92
	CookieSize     = 64
	HeaderSize     = 16 // of a data packet: type, receiver index, counter
	KeepaliveSize  = 32 // an empty data packet: header and tag
)

// PieceBit marks a piece of a data packet, in the top byte of its counter.
const PieceBit = 0x40

// IsPiece reports whether p is half of a data packet. Classify calls that Data.
func IsPiece(p []byte) bool { return Classify(p) == Data && p[HeaderSize-1]&PieceBit != 0 }

// Counter returns the number of a data packet.
func Counter(p []byte) uint64 { return binary.LittleEndian.Uint64(p[8:]) }

// Classify tells what p is by its type, reserved bytes and length.
func Classify(p []byte) Kind {
	if len(p) < KeepaliveSize {
		return Junk
	}
	switch kind := binary.LittleEndian.Uint32(p); {
	case kind == uint32(Data) && p[HeaderSize-1]&0x80 == 0:
		return Data
	case kind == uint32(Data):
		return Control
	case kind == uint32(Initiation) && len(p) == InitiationSize:
		return Initiation
	case kind == uint32(Response) && len(p) == ResponseSize:
		return Response
	case kind == uint32(Cookie) && len(p) == CookieSize:
		return Cookie
	}
	return Junk
}

// Sender returns the index that the sender of an initiation or response chose.
func Sender(p []byte) uint32 { return binary.LittleEndian.Uint32(p[4:]) }

// Receiver returns the index that a response, cookie reply or data packet is for.
func Receiver(p []byte) uint32 {
	if Kind(p[0]) == Response {
		return binary.LittleEndian.Uint32(p[8:])
	}
	return binary.LittleEndian.Uint32(p[4:])
}

// AllData reports whether every packet is whole data for the given receiver index.
// It is the test that data paths run in place of all others.
func AllData(packets [][]byte, receiver uint32) bool {
	want := uint64(receiver)<<32 | uint64(Data)
	for _, p := range packets {
		if len(p) < KeepaliveSize || binary.LittleEndian.Uint64(p) != want || p[HeaderSize-1] >= PieceBit {
			return false
		}
	}
	return true
}
